"""Reading IMAP responses, and naming mailboxes."""

import re
from base64 import b64decode, b64encode
from collections.abc import Sequence
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Literal

from attrs import frozen

Line = bytes | bytearray
SpecialUse = Literal["Sent", "Drafts"]

_FETCH = re.compile(rb"\d+ FETCH \(", re.IGNORECASE)
_LISTED = re.compile(
    rb'(?:LIST )?\(([^)]*)\) (?:NIL|"\\?.") (?:"((?:[^"\\]|\\.)*)"|(\S+))', re.IGNORECASE
)
_USUAL_NAMES = {
    "Sent": (b"sent", b"sent items", b"sent messages", b"inbox.sent"),
    "Drafts": (b"drafts", b"inbox.drafts"),
}


@frozen(kw_only=True)
class Fetched:
    uid: int
    size: int
    arrived_at: float | None
    gmail_thread: str | None
    data: bytes


def number_after(name: bytes, lines: Sequence[Line]) -> int | None:
    found = re.search(rb"\b%b (\d{1,20})\b" % re.escape(name), b" ".join(lines), re.IGNORECASE)
    return int(found[1]) if found else None


def uids(search: Sequence[Line]) -> list[int]:
    return sorted(
        {
            int(word)
            for line in search[:-1]
            for word in line.split()
            if word.isdigit() and len(word) < 20
        }
    )


def fetched(lines: Sequence[Line]) -> list[Fetched]:
    """Items may stand before and after the literal. Other news, without a UID, is dropped."""
    responses: list[list[Line]] = []
    for line in lines[:-1]:
        if isinstance(line, bytes) and _FETCH.match(line):
            responses.append([])
        if responses:
            responses[-1].append(line)
    items = []
    for response in responses:
        text = [line for line in response if isinstance(line, bytes)]
        uid, size = number_after(b"UID", text), number_after(b"RFC822.SIZE", text)
        gmail_thread = number_after(b"X-GM-THRID", text)
        if uid is not None and size is not None:
            items.append(
                Fetched(
                    uid=uid,
                    size=size,
                    arrived_at=_internal_date(b" ".join(text)),
                    gmail_thread=str(gmail_thread) if gmail_thread else None,
                    data=b"".join(line for line in response if isinstance(line, bytearray)),
                )
            )
    return sorted(items, key=lambda item: item.uid)


def appended(lines: Sequence[Line]) -> tuple[int, int] | None:
    """UIDVALIDITY and UID, from a server with UIDPLUS."""
    found = re.search(rb"\[APPENDUID (\d{1,20}) (\d{1,20})\]", lines[-1], re.IGNORECASE)
    return (int(found[1]), int(found[2])) if found else None


def special_mailbox(use: SpecialUse, listing: Sequence[Line]) -> str | None:
    """The one marked for that use, else one with a usual name; as the server spells it."""
    boxes = [
        (box[1].lower(), re.sub(rb"\\(.)", rb"\1", box[2] or box[3] or b""))
        for box in map(_LISTED.match, listing)
        if box and not re.search(rb"[\0\r\n]", box[0])  # no command could name it
    ]
    marked = [name for flags, name in boxes if f"\\{use}".lower().encode() in flags.split()]
    named = [name for _, name in boxes if name.lower() in _USUAL_NAMES[use]]
    return next((name.decode(errors="replace") for name in marked + named), None)


def encode_mailbox(name: str) -> str:
    """Modified UTF-7. https://www.rfc-editor.org/rfc/rfc3501#section-5.1.3"""

    def shifted(run: re.Match[str]) -> str:
        return f"&{b64encode(run[0].encode('utf-16-be'), b'+,').decode().rstrip('=')}-"

    return re.sub(r"[^ -~]+", shifted, name.replace("&", "&-"))


def decode_mailbox(spelling: str) -> str:
    def unshifted(run: re.Match[str]) -> str:
        return b64decode(f"{run[1]}==", b"+,").decode("utf-16-be", "replace") or "&"

    return re.sub(r"&((?:[\w+,]{4})*(?:[\w+,]{2,3})?)-", unshifted, spelling, flags=re.ASCII)


def _internal_date(text: bytes) -> float | None:
    if found := re.search(
        rb'INTERNALDATE " ?(\d\d?)-(\w{3})-(\d{4}) ([^"]{1,40})"', text, re.IGNORECASE
    ):
        with suppress(ValueError, OverflowError):
            return parsedate_to_datetime(b" ".join(found.groups()).decode()).timestamp()
    return None
