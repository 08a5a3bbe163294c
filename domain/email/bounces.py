"""What a notice about a delivery looks like, whether that failed, and which mail it is about."""

import re
from email.message import Message
from itertools import islice
from typing import Literal

from threadwise.domain.email import stock_phrases as stock
from threadwise.domain.email.outline import keyword, media_type, parts_of, text_of, top_headers

MAX_BOUNCED_IDS = 10

_SMTP_FAILURE = re.compile(
    r"(?:^|>>>|<<<|said:|reason:|error:|>:)[ \t]{0,20}5[0-5]\d[ -]", re.IGNORECASE | re.MULTILINE
)
_ENVELOPE = re.compile(
    r"\b(?:rcpt to|mail from):|^[ \t]{0,20}(?:received: from|return-path:)",
    re.IGNORECASE | re.MULTILINE,
)
_RETURNED = ("message/rfc822", "text/rfc822-headers")
_ACTION = re.compile(r"^action:[ \t]*(\w+)", re.IGNORECASE | re.MULTILINE)
_ID = re.compile(r"<[^<>\s]{1,900}>")
_ID_HEADER = re.compile(
    r"^[> \t]{0,20}(?:x-)?(?:original-)?message-id:[>\s]{0,40}(<[^<>\s]{1,900}>)",
    re.IGNORECASE | re.MULTILINE,
)


def is_a_transcript(message: Message, headers: dict[str, str]) -> bool:
    """A server's refusal with the mail that it refused, and no sign of a person around them."""
    parts = list(parts_of(message, into_attached=False))
    text = next(filter(None, map(text_of, parts)), "")
    if not (failure := _SMTP_FAILURE.search(text)) or "thread-index" in headers:
        return False
    is_returned = any(media_type(part) in _RETURNED for part in parts) or _ENVELOPE.search(text)
    return bool(is_returned) and not stock.PERSONAL.search(text[: failure.start()].lower())


def reads_like_a_bounce(message: Message, headers: dict[str, str], subject: str) -> bool:
    if "x-failed-recipients" in headers or stock.BOUNCE_SUBJECT.match(subject):
        return True
    parts = list(parts_of(message, into_attached=False))
    if any(media_type(part).endswith("delivery-status") for part in parts):
        return True
    first = next((part for part in parts if not part.is_multipart()), None)
    opening = " ".join(text_of(first)[:500].lower().split()) if first is not None else ""
    return bool(stock.BOUNCE_OPENING.match(opening))


def delivery_kind(message: Message, subject: str) -> Literal["bounce", "report"]:
    """A notice that a mail was delayed or delivered is a report: that mail has not bounced."""
    actions: set[str] = set()
    for part in parts_of(message, into_attached=False):
        if media_type(part).endswith("delivery-status"):
            for fields in parts_of(part):
                actions.add(keyword(top_headers(fields).get("action", "")))
                actions.update(_ACTION.findall(text_of(fields).lower()))
    if actions := actions - {""}:
        return "report" if actions <= {"delayed", "delivered", "relayed", "expanded"} else "bounce"
    return "report" if stock.NOT_FAILED_SUBJECT.match(subject) else "bounce"


def bounced_message_ids(message: Message) -> tuple[str, ...]:
    """The Message-IDs of the mail that a bounce is about, the likeliest first."""
    headers = top_headers(message)
    attached: list[str] = []
    quoted: list[str] = []
    for part in islice(parts_of(message), 1, None):
        attached += _ID.findall(top_headers(part).get("message-id", ""))
    for part in parts_of(message):
        quoted += _ID_HEADER.findall(text_of(part))
    cited = _ID.findall(headers.get("in-reply-to", "") + headers.get("x-original-message-id", ""))
    # Earlier references are mails that did arrive.
    cited = cited or _ID.findall(headers.get("references", ""))[-1:]
    own = _ID.findall(headers.get("message-id", ""))
    found = dict.fromkeys(id_ for id_ in attached + quoted + cited if id_ not in own)
    return tuple(islice((id_ for id_ in found if id_.isprintable()), MAX_BOUNCED_IDS))
