"""Outlook's winmail.dat (MS-OXTNEF) as a MIME mail.

The libraries trust the counts in a file, so one damaged byte can have them loop or fill the memory.
They run in a process of their own, with this file as its script. It imports nothing of ours, to
start quickly.
"""

import logging
import mimetypes
import re
import subprocess
import sys
import time
from contextlib import suppress
from email.message import EmailMessage
from typing import Any

MAX_SECONDS = 10
MAX_MEMORY_BYTES = 2**30

_MAX_COMPLAINTS = 100
_SIGNATURE = b"\x78\x9f\x3e\x22"
_TYPES = ("application/ms-tnef", "application/vnd.ms-tnef")
_RTF_LINK = re.compile(r'\{\s*\\\*\\fldinst[^"]{0,200}?HYPERLINK\s+"([^"{}]*)"')
# Those that tnefparse would read as Western European.
_CODE_PAGES = {28590 + n: f"iso8859-{n}" for n in (*range(2, 10), 13, 15)} | {
    21866: "koi8-u",
    50220: "iso2022_jp_ext",
    50221: "iso2022_jp_ext",
    51932: "euc_jp",
    51949: "cp949",
    54936: "gb18030",
}


def is_winmail(media_type: str, name: str, data: bytes) -> bool:
    """Relays rename it and forget its type."""
    return data.startswith(_SIGNATURE) or media_type in _TYPES or name.lower() == "winmail.dat"


class Unpacker:
    """For one mail, whose files share the time: anyone can send them, and other mail waits."""

    def __init__(self) -> None:
        self._seconds_left: float = MAX_SECONDS

    def unpacked(self, data: bytes) -> tuple[bytes, bool]:
        """The mail, and whether all of it could be read. Raises if none could."""
        command, started = [sys.executable, "-P", "-W", "ignore", __file__], time.monotonic()
        try:
            done = subprocess.run(
                command, input=data, capture_output=True, timeout=self._seconds_left, check=True
            )
        finally:
            self._seconds_left -= time.monotonic() - started
        return done.stdout, not done.stderr


def _as_mail(tnef: Any, source: bytes) -> EmailMessage:
    mail, versions = EmailMessage(), EmailMessage()
    mail.make_mixed()
    versions.make_alternative()
    bodies = [(tnef.body, "plain"), (tnef.htmlbody, "html")]
    if not tnef.htmlbody and (rtf := tnef.rtfbody):
        bodies.append((_rtf_as_text(rtf), "plain"))
    for body, subtype in bodies:
        if isinstance(body, str):
            versions.add_alternative(
                body.rstrip("\0").encode(errors="replace"),
                "text",
                subtype,
                params={"charset": "utf-8"},
            )
        elif body:  # HTML names its own charset
            charset = {"charset": tnef.codepage} if subtype == "plain" and tnef.codepage else {}
            versions.add_alternative(body.rstrip(b"\0"), "text", subtype, params=charset)
    if versions.get_payload():
        mail.attach(versions)
    for attachment in tnef.attachments:
        if hasattr(attachment, "embed"):
            mail.add_attachment(_as_mail(attachment.embed, source))
            continue
        name = _name_of(attachment, tnef.codepage)
        kind = mimetypes.guess_type(name)[0] or ""
        if not kind or kind.startswith("multipart/"):
            kind = "application/octet-stream"
        mail.add_attachment(_whole(attachment.data, source), *kind.split("/"), filename=name)
    for item in tnef.msgprops:
        if item.name == tnef.ATTSUBJECT:
            mail["Subject"] = " ".join(item.data.split())
    return mail


def _whole(data: bytes, source: bytes) -> bytes:
    """tnefparse strips the zeros that end a file kept as a property. Its length stands before it."""
    start = source.find(data)
    stored = source[start : start + int.from_bytes(source[start - 4 : start], "little")]
    return stored if data and stored.rstrip(b"\0") == data else data


def _name_of(attachment: Any, code_page: str | None) -> str:
    try:
        name = attachment.long_filename()
    except UnicodeDecodeError as error:  # tnefparse takes a short name for UTF-8
        name = error.object.decode(code_page or "cp1252", "replace")
    return " ".join(name.replace("\0", "").split()) or "attachment"


def _rtf_as_text(rtf: bytes) -> str:
    from striprtf.striprtf import rtf_to_text

    # striprtf finds only some links, and drops the words between two on a line.
    linked = _RTF_LINK.sub(r"<\1> \g<0>", rtf.decode("cp1252", "replace"))
    text: str = rtf_to_text(linked, errors="replace")  # type: ignore[no-untyped-call]
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # RTF writes pairs


class _Complaints(logging.Handler):
    """tnefparse logs damage and goes on, once for each property that a wrong count promises."""

    count = 0

    def emit(self, record: logging.LogRecord) -> None:
        print(record.msg, file=sys.stderr)
        self.count += 1
        if self.count > _MAX_COMPLAINTS:
            sys.exit(1)


def _convert() -> None:
    from tnefparse import TNEF, codepage

    with suppress(ImportError, ValueError, OSError):  # not every system has this limit
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))

    logging.getLogger("tnefparse").addHandler(_Complaints(logging.WARNING))
    codepage.CODEPAGE_MAP.update(_CODE_PAGES)
    data = sys.stdin.buffer.read()
    tnef = TNEF(data)
    if len(data.rstrip(b"\r\n\0")) > 6 + sum(item.length for item in tnef.objects):
        print("it ends in the middle of an attribute", file=sys.stderr)
    sys.stdout.buffer.write(_as_mail(tnef, data).as_bytes())


if __name__ == "__main__":
    _convert()
