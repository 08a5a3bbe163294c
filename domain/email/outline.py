"""A bounded look at a mail's headers and parts, enough to tell what sort it is. Nothing raises."""

import binascii
import re
from collections.abc import Iterator, Sequence
from email.message import Message

from threadwise.domain.email.decoding import decode_base64, decode_bytes, header_bytes
from threadwise.domain.inputs.text import unescaped

CALENDAR_TYPES = ("text/calendar", "application/ics")

_MAX_PARTS = 30
_MAX_TEXT = 100_000
_MAX_HEADER = 2_000

_TEXTUAL = ("text/", "message/", "multipart/", *CALENDAR_TYPES)
_COMMENT = re.compile(r"\([^()]*\)")
_MEDIA_TYPE = re.compile(r"\s*+([\w.+-]{1,80}/[\w.+-]{1,127})", re.ASCII)
_KEYWORD = re.compile(r"[\w/+.-]+")
# In this order, they write markup as Outlook would in a plain part.
_AS_PLAIN = [
    (re.compile(markup, re.IGNORECASE), plain)
    for markup, plain in (
        (r"\s+", " "),
        (r"<(?:style|title)\b[^<]*+", ""),
        (r'<img\b[^<>]{0,999}?\balt="(\w{1,20})"[^<>]*+>', r"[\1] "),
        (r"<hr\b[^<>]*+>", "\n" + "_" * 32 + "\n"),
        (r"<blockquote\b[^<>]*+>", "\n>"),
        (r"</?(?:br|div|p|tr)\b[^<>]*+>", "\n"),
        (r"<[^<>]*+>", ""),
    )
]


def top_headers(message: Message) -> dict[str, str]:
    """The topmost header of each name, raw: a modern policy raises on a malformed one."""
    return {
        name.lower(): str(value)[:_MAX_HEADER]
        for name, value in reversed(list(message.raw_items()))
    }


def raw_header(part: Message, name: str) -> str:
    """The first header called `name` (in lower case), undecoded, or ""."""
    for key, value in part.raw_items():
        if key.lower() == name:
            return str(value)
    return ""


def media_type(part: Message) -> str:
    found = _MEDIA_TYPE.match(raw_header(part, "content-type"))
    return found[1].lower() if found else part.get_default_type()


def keyword(value: str) -> str:
    word = _KEYWORD.search(_COMMENT.sub(" ", value[:_MAX_HEADER])) if value else None
    return word[0].lower() if word else ""


def local_part(value: str) -> str | None:
    """What comes before the "@": "" for the null address `<>`, None if there is no address."""
    value = _COMMENT.sub("", value).strip().lower()
    if "<" in value:
        address = value.rpartition("<")[2].partition(">")[0].strip()
        if not address:
            return ""
        value = address
    return value.partition("@")[0].strip('"') or None


def parts_of(message: Message, *, into_attached: bool = True) -> Iterator[Message]:
    stack = [message]
    for _ in range(_MAX_PARTS):
        if not stack:
            return
        yield (part := stack.pop())
        if part.is_multipart() and (into_attached or media_type(part).startswith("multipart/")):
            children = [child for child in part.get_payload() if isinstance(child, Message)]
            stack += reversed(children[:_MAX_PARTS])


def text_of(part: Message) -> str:
    """The start of a part's text. The charset hardly matters: the fields sought are ASCII."""
    if part.is_multipart() or not media_type(part).startswith(_TEXTUAL):
        return ""
    # `get_payload` would decode all of a huge part, and raises on some malformed headers.
    payload = vars(part).get("_payload")
    data = header_bytes(payload[:_MAX_TEXT]) if isinstance(payload, str) else b""
    encoding = keyword(raw_header(part, "content-transfer-encoding"))
    if encoding == "base64":
        data = decode_base64(data)
    elif encoding == "quoted-printable":
        data = binascii.a2b_qp(data)
    return decode_bytes(data, None)


def opening_of(leaves: Sequence[Message]) -> str:
    """The start of the plain text, or else a rough one from the HTML."""
    first = {media_type(part): part for part in reversed(leaves)}
    text = text_of(first["text/plain"]).lstrip() if "text/plain" in first else ""
    if text or "text/html" not in first:
        return text
    text = text_of(first["text/html"])
    for markup, plain in _AS_PLAIN:
        text = markup.sub(plain, text)
    return "\n".join(" ".join(line.split()) for line in unescaped(text).split("\n")).lstrip()
