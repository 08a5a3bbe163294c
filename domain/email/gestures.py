"""Mail that a person sends with a click, and that waits for no answer."""

import json
import re
from email.message import Message
from typing import Literal

from attrs import frozen

from threadwise.domain.email import stock_phrases as stock
from threadwise.domain.email.addresses import mailboxes
from threadwise.domain.email.decoding import decode_header
from threadwise.domain.email.outline import (
    CALENDAR_TYPES,
    keyword,
    media_type,
    opening_of,
    parts_of,
    raw_header,
    text_of,
    top_headers,
)
from threadwise.domain.inputs.text import encodable

Kind = Literal["recall", "reaction", "calendar_response"]

_MAX_OPENING = 2_000
_RESPONSES = ("reply", "counter", "declinecounter", "refresh", "cancel")  # RFC 5546
_METHOD_PARAMETER = re.compile(r'\bmethod\s?=\s?"?(\w+)', re.IGNORECASE)
_METHOD = re.compile(r"^METHOD:(\w+)", re.IGNORECASE | re.MULTILINE)
_ATTENDEE = re.compile(r"^attendee[^\n]{0,999}?mailto:(\S+)", re.MULTILINE)
_FOLD = re.compile(r"\r?\n[ \t]")
_COMMENT = re.compile(
    r'^COMMENT(?:;(?>"[^"\n]*+"|[^":\n])*+)?:(.*)|;X-RESPONSE-COMMENT=("[^"\n]*+"|[^;:\n]*+)',
    re.IGNORECASE | re.MULTILINE,
)
_ESCAPE = re.compile(r"\\([nN,;\\])")
_EMOJI_FIELD = re.compile(r'"emoji"\s*+:\s*+("(?>[^"\\]|\\.){1,200}+")')
_PARAGRAPH_END = re.compile(r"\n\s*\n|\n_{10,}")
_LINE_START = re.compile(r"^[^\s>]", re.MULTILINE)
_EARLIER_MAIL = re.compile(r"^>|^(?:[^\s:]{1,20} ?: .*+\n){2}|@.{0,80}:\s*?$", re.MULTILINE)
# Outlook marks a reaction only by its first line, which names the picture in English everywhere.
_OUTLOOK_REACTION = re.compile(
    r"\[(?:like|heart|celebrate|laugh|surprised?|sad)\]\s[^?\n]{1,200}[:：]\s*+_{10}"
    r"|(?:\[\w{1,20}\]|[^\w\s]{1,8})\s[^?\n]{1,200} reacted to your message:\s*+(?:_{10}|From:|\Z)"
)


@frozen
class Gesture:
    kind: Kind
    words: str = ""
    """What is only in the part that is meant for software: a comment, or an emoji."""


def gesture_in(message: Message) -> Gesture | None:
    """An attached mail is not looked into: whoever forwards a gesture has written a mail."""
    headers = top_headers(message)
    subject = decode_header(headers.get("subject", "")).lower()
    leaves = [part for part in parts_of(message, into_attached=False) if not part.is_multipart()]
    opening = opening_of(leaves)[:_MAX_OPENING]
    if _is_recall(headers, subject, opening):
        return Gesture("recall")
    if _OUTLOOK_REACTION.match(opening) or _reacts_below_a_banner(headers, subject, opening):
        return Gesture("reaction")
    return _marked_reaction(leaves) or _calendar_response(leaves, headers, subject)


def _reacts_below_a_banner(headers: dict[str, str], subject: str, opening: str) -> bool:
    """A gateway may write anything above. Whoever pastes a reaction is not the one who reacted."""
    prefix = stock.REPLY_OR_FORWARD.match(subject)
    if prefix and "fw" in prefix[0]:
        return False
    for line in _LINE_START.finditer(opening):
        if reaction := _OUTLOOK_REACTION.match(opening, line.start()):
            who = reaction[0].lower().split(maxsplit=1)[1]
            is_quoted = _EARLIER_MAIL.search(opening, 0, line.start())
            return not is_quoted and _opens_with_sender(who, headers)
    return False


def _opens_with_sender(sentence: str, headers: dict[str, str]) -> bool:
    names = [name for box in mailboxes(headers.get("from", "")) for name in (box.name, box.address)]
    return any(name and sentence.startswith(name.lower()) for name in names)


def _is_recall(headers: dict[str, str], subject: str, opening: str) -> bool:
    if stock.REPLY_OR_FORWARD.match(subject):
        return False
    if keyword(headers.get("x-ms-exchange-recallreportgenerated", "")) == "true":
        return True
    if not (prefix := stock.RECALL_SUBJECT.match(subject)):
        return False
    # Older versions of Exchange write the recall's own properties under these names.
    if "x-callingtelephonenumber" in headers and "x-faxnumberofpages" in headers:
        return True
    # People recall products, and ask for a "Rückruf". Outlook's one sentence, in any language,
    # opens with the sender's name and quotes the subject.
    paragraphs = [" ".join(each.lower().split()) for each in _PARAGRAPH_END.split(opening)]
    sentences = [each for each in paragraphs if _opens_with_sender(each, headers)]
    if "would like to recall the message" in paragraphs[0]:
        sentences.append(paragraphs[0])
    quoted = re.escape(subject[prefix.end() :].strip())
    return any(
        re.search(rf"[\"“„«「] ?{quoted} ?[\"”“»」][^?？.]{{0,40}}\.?$", each) for each in sentences
    )


def _marked_reaction(leaves: list[Message]) -> Gesture | None:
    """https://developers.google.com/workspace/gmail/reactions/format and RFC 9078."""
    for part in leaves:
        if media_type(part) == "text/vnd.google.email-reaction+json" and not _is_attached(part):
            return Gesture("reaction", _emoji(text_of(part)))
    marked = [part for part in leaves if _disposition(part) == "reaction"]
    # By the RFC, a reaction may also come along with an ordinary reply.
    if marked and not any(text_of(part).strip() for part in leaves if part not in marked):
        return Gesture("reaction", text_of(marked[0]).strip()[:_MAX_OPENING])
    return None


def _emoji(document: str) -> str:
    field = _EMOJI_FIELD.search(document)
    try:
        return encodable(json.loads(field[1])) if field else ""
    except ValueError:
        return ""


def _calendar_response(
    leaves: list[Message], headers: dict[str, str], subject: str
) -> Gesture | None:
    for part in leaves:
        if media_type(part) not in CALENDAR_TYPES:
            continue
        calendar = _FOLD.sub("", text_of(part))
        declared = _METHOD_PARAMETER.search(top_headers(part)["content-type"])
        # A calendar's program declares the method, or answers for the sender alone.
        # A person who attaches a file does neither.
        senders = [box.address.lower() for box in mailboxes(headers.get("from", ""))]
        is_by_program = declared or (senders and _ATTENDEE.findall(calendar.lower()) == senders)
        if _is_attached(part) and (not is_by_program or stock.REPLY_OR_FORWARD.match(subject)):
            continue
        if (method := declared or _METHOD.search(calendar)) and method[1].lower() in _RESPONSES:
            comments = (line or value.strip('"') for line, value in _COMMENT.findall(calendar))
            words = dict.fromkeys(_unescaped(comment).strip() for comment in comments)
            return Gesture("calendar_response", "\n".join(filter(None, words)))
    return None


def _unescaped(value: str) -> str:
    return _ESCAPE.sub(lambda escape: "\n" if escape[1] in "nN" else escape[1], value)


def _disposition(part: Message) -> str:
    return keyword(raw_header(part, "content-disposition"))


def _is_attached(part: Message) -> bool:
    return _disposition(part) == "attachment"
