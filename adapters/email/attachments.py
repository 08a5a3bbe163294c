"""The parts of a mail that are files, and what to call them."""

import mimetypes
import re
from email.message import Message

from threadwise.adapters.email import mime
from threadwise.domain.conversation.turn import File
from threadwise.domain.email.decoding import decode_header
from threadwise.domain.email.outline import raw_header

MAX_NAME_CHARACTERS = 200

_FOLDERS = re.compile(r"[/\\]")
_REPORT = re.compile(
    r"(?:message|text)/(?:global-)?(?:delivery-status|disposition-notification|feedback-report"
    r"|rfc822-headers|headers|external-body)"
)
_MACHINERY = re.compile(
    r"text/(?:watch-html|x-amp-html)"
    r"|application/(?:(?:x-)?pkcs7-signature|pgp-signature|pgp-encrypted|applefile)"
)


def file_name(part: Message) -> str:
    """The name that the sender gave a part, without any folder, or ""."""
    for header, parameter in (("content-disposition", "filename"), ("content-type", "name")):
        value = raw_header(part, header)
        if "name" in value.lower() and (raw := mime.parameters(value).get(parameter)):
            name = _FOLDERS.split(decode_header(raw))[-1].strip()
            return _shortened(name) if name.strip(".") else "attachment"
    return ""


def is_attachment(part: Message) -> bool:
    return raw_header(part, "content-disposition").lower().startswith("attachment")


def is_report(media_type: str) -> bool:
    """Whether it is lines that software wrote about a mail, as in a bounce that someone forwards."""
    return bool(_REPORT.fullmatch(media_type))


def is_mail_machinery(media_type: str) -> bool:
    """Whether a part of this type, if it has no name, is only meant for mail software."""
    return bool(_MACHINERY.fullmatch(media_type))


def as_file(data: bytes, name: str, media_type: str, *, number: int) -> File:
    """A file. One without a name, such as a pasted picture, is named by `number`."""
    name = name or f"attachment-{number}{mimetypes.guess_extension(media_type) or '.bin'}"
    return File(name, data, media_type)


def _shortened(name: str) -> str:
    if len(name) <= MAX_NAME_CHARACTERS:
        return name
    # The end has the extension.
    return f"{name[: MAX_NAME_CHARACTERS - 21]}…{name[-20:]}"
