"""A mail's bytes as a tree of parts, within limits.

The standard parser tests every line against every open boundary, can be stopped only by a
RecursionError, and takes one broken header line for the end of the headers. So the cutting is
done here, by searching the bytes, and the standard `Message` only holds the result.
"""

import binascii
import copy
import re
from email.message import Message
from urllib.parse import unquote_to_bytes

from threadwise.domain.email.decoding import decode_base64, decode_bytes, header_bytes
from threadwise.domain.email.outline import media_type, raw_header

MAX_DEPTH = 40
MAX_PARTS = 1_000
MAX_HEADER_BYTES = 1_000_000  # of all parts together
MAX_BOUNDARY_LINES = 100_000  # lines that begin like a boundary, whether or not they are one

ATTACHED_MESSAGE_TYPES = ("message/rfc822", "message/global")

_BLANK_LINE = re.compile(rb"\n\r?\n")
_HEADER = re.compile(r"^([!-9;-~]++)[ \t]*+:[ \t]*+(.*+(?>\n[ \t].*+)*+)\n?", re.MULTILINE)
_AFTER_BOUNDARY = re.compile(rb"(--)?[ \t\r]{0,200}+(?:\n|\Z)")
_PARAMETER = re.compile(
    r"""[;\s]([\w.-]{1,40}+)(?:\*(\d{1,3}))?(\*)?[ \t]{0,9}=[ \t]{0,9}
        (?:"((?>[^"\\]++|\\.)*+)"?|((?>[^;\s]++|[ \t]++(?![\w*-]{1,40}=))*+))""",
    re.VERBOSE,
)
_ESCAPED = re.compile(r'\\(["\\])')
_MAX_PARAMETER_CHARACTERS = 10_000
_MAX_UUENCODED_LINES = 1_000_000
_PAYLOAD_BYTES = 100_000  # as much as is searched for the signs of a bounce


class TooComplex(ValueError):
    """A mail is past one of the limits, which the message names."""


class Part(Message):
    """A part that knows where it came from, so that an attached mail is handed on unchanged.

    Its payload is only the beginning, to spare a copy of every file. `content` gives all of it.
    """

    source = b""
    span = slice(0)
    margins: tuple[slice, ...] = ()
    """What a multipart has before its first boundary and after its last."""


def parse(raw: bytes) -> Part:
    """The mail as a compat32 `Message`. Raises `TooComplex`, and nothing else."""
    if b"\n" not in raw:
        raw = raw.replace(b"\r", b"\n")
    start = raw.find(b"\n") + 1 if raw.startswith(b"From ") and raw[5:6] not in b" :" else 0
    return _Parser(raw).part(start, len(raw), depth=0)


def parameters(header: str) -> dict[str, str]:
    """The parameters of a Content-Type or Content-Disposition, with RFC 2231 undone."""
    header = header[:_MAX_PARAMETER_CHARACTERS].replace("\r", "").replace("\n", "")
    plain: dict[str, str] = {}
    extended: dict[str, dict[int, tuple[bool, str]]] = {}
    for name, number, star, quoted, bare in _PARAMETER.findall(header):
        value = _ESCAPED.sub(r"\1", quoted) if "\\" in quoted else quoted or bare.strip()
        if number or star:
            extended.setdefault(name.lower(), {})[int(number or 0)] = (bool(star), value)
        else:
            plain.setdefault(name.lower(), value)
    return plain | {name: _joined(sections) for name, sections in extended.items()}


def content(part: Part) -> bytes:
    """The bytes of a part that has no children, with the transfer encoding undone."""
    encoding = raw_header(part, "content-transfer-encoding").lower()
    data = part.source[part.span]
    if "uue" in encoding and data.count(b"\n") <= _MAX_UUENCODED_LINES:
        whole = copy.copy(part)
        whole.set_payload(data.decode("ascii", "surrogateescape"))
        return payload if isinstance(payload := whole.get_payload(decode=True), bytes) else b""
    if "base64" in encoding:
        return decode_base64(data)
    return binascii.a2b_qp(data) if "quoted-printable" in encoding else data


def _joined(sections: dict[int, tuple[bool, str]]) -> str:
    charset = None
    data = b""
    for _, (is_encoded, value) in sorted(sections.items()):
        if is_encoded and not data and value.count("'") >= 2:
            charset, _, value = value.split("'", 2)
        data += unquote_to_bytes(header_bytes(value)) if is_encoded else header_bytes(value)
    return decode_bytes(data, charset)


class _Parser:
    def __init__(self, raw: bytes) -> None:
        self._raw = raw
        self._parts = 0
        self._header_bytes = 0
        self._boundary_lines = 0

    def part(self, start: int, end: int, depth: int, default_type: str = "text/plain") -> Part:
        if depth > MAX_DEPTH:
            raise TooComplex(f"the mail's parts are nested more than {MAX_DEPTH} deep")
        part = Part()
        part.set_default_type(default_type)
        start = self._read_headers(part, start, end)
        part.source, part.span = self._raw, slice(start, end)
        kind = media_type(part)
        if kind.startswith("multipart/") and (spans := self._spans(part, start, end)):
            inner_type = "message/rfc822" if kind == "multipart/digest" else "text/plain"
            for first, last in spans:
                part.attach(self.part(first, last, depth + 1, inner_type))
        elif kind in ATTACHED_MESSAGE_TYPES and not _is_encoded(part):
            self._count_part()
            part.attach(self.part(start, end, depth + 1))
        else:
            beginning = self._raw[start : min(end, start + _PAYLOAD_BYTES)]
            part.set_payload(beginning.decode("ascii", "surrogateescape"))
        return part

    def _read_headers(self, part: Part, start: int, end: int) -> int:
        """Add the headers that begin at `start`, and say where the body begins."""
        for blank in (b"\r\n", b"\n"):
            if self._raw.startswith(blank, start, end):
                return start + len(blank)
        room = MAX_HEADER_BYTES - self._header_bytes
        gap = _BLANK_LINE.search(self._raw, start, min(end, start + room))
        stop = gap.start() + 1 if gap else min(end, start + room + 1)
        block = self._raw[start:stop].decode("ascii", "surrogateescape")
        if not _HEADER.match(block):
            return start
        self._header_bytes += len(block)
        if self._header_bytes > MAX_HEADER_BYTES:
            raise TooComplex(f"the mail has more than {MAX_HEADER_BYTES:,} bytes of headers")
        read = 0
        for header in _HEADER.finditer(block):
            part.set_raw(header[1], header[2].rstrip())
            read = header.end()
        # Lines left over are a body that lacks its blank line.
        return gap.end() if gap and read == len(block) else start + read

    def _spans(self, part: Part, start: int, end: int) -> list[tuple[int, int]]:
        boundary = parameters(raw_header(part, "content-type")).get("boundary", "").rstrip()
        if not boundary:
            return []
        marker = b"\n--" + header_bytes(boundary)
        spans: list[tuple[int, int]] = []
        opened = None
        position = start - 1  # the line break before the body
        while (found := self._raw.find(marker, position, end)) >= 0:
            self._boundary_lines += 1
            if self._boundary_lines > MAX_BOUNDARY_LINES:
                raise TooComplex(f"the mail has more than {MAX_BOUNDARY_LINES:,} boundary lines")
            position = found + len(marker)
            if not (rest := _AFTER_BOUNDARY.match(self._raw, position, end)):
                continue
            if opened is None:
                part.margins = (slice(start, found + 1),)
            else:
                spans.append((opened, max(opened, found - (self._raw[found - 1] == ord("\r")))))
            if rest[1]:
                part.margins += (slice(rest.end(), end),)
                return spans
            self._count_part()
            opened = rest.end()
        return spans if opened is None else [*spans, (opened, end)]

    def _count_part(self) -> None:
        self._parts += 1
        if self._parts > MAX_PARTS:
            raise TooComplex(f"the mail has more than {MAX_PARTS:,} parts")


def _is_encoded(part: Message) -> bool:
    encoding = raw_header(part, "content-transfer-encoding").lower()
    return "base64" in encoding or "quoted-printable" in encoding
