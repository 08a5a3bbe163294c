"""Bytes and headers of a mail as text. Nothing here raises, whatever a label claims."""

import binascii
import re
from contextlib import suppress
from encodings.aliases import aliases

from threadwise.domain.inputs.text import encodable, one_line

# Only these names reach `codecs`, which would try an import for any other and remember it for
# ever, and which also knows things that are no charsets, such as punycode and unicode_escape.
_CODECS = {
    re.sub("[^a-z0-9]", "", label): codec
    for alias, codec in aliases.items()
    for label in (alias, codec)
    if not codec.endswith("_codec") and codec not in ("rot_13", "mbcs", "oem")
} | {
    "koi8u": "koi8_u",
    "koi8ru": "koi8_u",
    "cp874": "cp874",
    "windows874": "cp874",
    "windows31j": "cp932",
    "windows949": "cp949",
    "ksc56011989": "cp949",
    "gb231280": "gb18030",
    "euccn": "gb18030",
    "cp50220": "iso2022_jp",
    "cp50221": "iso2022_jp",
    "cp51932": "euc_jp",
    "iso88596i": "iso8859_6",
    "iso88598i": "iso8859_8",
    "maccyrillic": "mac_cyrillic",
}
# Mailers name the standard and then use their vendor's larger version of it.
_SUPERSETS = {
    "latin_1": "cp1252",
    "iso8859_9": "cp1254",
    "iso8859_11": "cp874",
    "tis_620": "cp874",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "big5": "cp950",
    "euc_kr": "cp949",
    "shift_jis": "cp932",
    "euc_jp": "euc_jis_2004",
    "iso2022_jp": "iso2022_jp_ext",
}
# What mailers say when they have not looked.
_DEFAULT_LABELS = ("ascii", "utf_8", "cp1252", "iso8859_15")

_NOT_IN_A_NAME = re.compile("^x-|[^a-z0-9]")
_UTF8_SEQUENCE = re.compile(rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xf4][\x80-\xbf]{2}")
_NOT_BASE64 = bytes(set(range(256)) - set(b"+/=0123456789") - {*range(65, 91), *range(97, 123)})
_AFTER_PADDING = re.compile(rb"=[\r\n]*+[^=]")
_ENCODED_WORD = re.compile(r"=\?([^?\s]{0,64})\?([BbQq])\?([^?]*+)\?=")
_STRAY_SURROGATE = re.compile("[\ud800-\udc7f\udd00-\udfff]")


def decode_bytes(data: bytes, charset: str | None) -> str:
    """`data` as text without NUL or lone surrogates. A useless label is replaced by a guess."""
    codec = _codec(charset)
    if codec == "ascii" and data.startswith((b"\xff\xfe", b"\xfe\xff")):
        codec = "utf_16"
    codec = _SUPERSETS.get(codec, codec)
    if codec in _DEFAULT_LABELS:
        text = _guessed(data, codec)
    else:
        if codec in ("utf_16", "utf_32") and not data.startswith(
            (b"\xff\xfe", b"\xfe\xff", b"\0\0\xfe")
        ):
            codec += "_le" if data[1:2] == b"\0" and data[:1] != b"\0" else "_be"
        try:
            text = data.decode(codec)
        except (ValueError, LookupError, RuntimeError):
            text = _despite_errors(data, codec)
    return encodable(text.removeprefix("\ufeff"))


def names_a_charset(label: str | None) -> bool:
    """Whether it says more than that the mailer did not know."""
    return _codec(label) != "ascii"


def decode_base64(data: bytes) -> bytes:
    """As much as can be read: noise is skipped, and padding may be missing or in the middle."""
    if not _AFTER_PADDING.search(data):
        with suppress(binascii.Error):  # the usual case needs none of the copies below
            return binascii.a2b_base64(data)
    # Mailers pad once a line at most; the bound keeps a flood of "=" cheap.
    runs = data.translate(None, _NOT_BASE64).split(b"=", len(data) // 30 + 16)
    return b"".join(_base64_run(run.replace(b"=", b"")) for run in runs if run)


def decode_header(raw: str) -> str:
    """A header's value as `Message.raw_items()` gives it, as one line of clean text."""
    if not raw.isascii() or "\x1b" in raw:
        raw = decode_bytes(header_bytes(raw), None)
    if "=?" in raw:
        raw = _without_encoded_words(raw.replace("\r", "").replace("\n", ""))
    line = " ".join(raw.split())
    return line if line.isprintable() else one_line(line, len(line))


def header_bytes(raw: str) -> bytes:
    """The bytes that were sent, which the parser keeps as surrogate escapes."""
    return _STRAY_SURROGATE.sub("\ufffd", raw).encode("utf-8", "surrogateescape")


def _codec(label: str | None) -> str:
    return _CODECS.get(_NOT_IN_A_NAME.sub("", (label or "")[:64].lower()), "ascii")


def _guessed(data: bytes, codec: str) -> str:
    if b"\x1b$B" in data and data.isascii():
        return _despite_errors(data, "iso2022_jp_ext")
    try:
        return data.decode("utf-8")
    except UnicodeDecodeError:
        if codec in ("cp1252", "iso8859_15"):
            return data.decode(codec, "replace")
        return data.decode("utf-8" if _UTF8_SEQUENCE.search(data) else "cp1252", "replace")


def _despite_errors(data: bytes, codec: str) -> str:
    if not data.isascii():
        try:
            return data.decode("utf-8")
        except UnicodeDecodeError:
            pass
    try:
        return data.decode(codec, "replace")
    except (ValueError, LookupError, RuntimeError):  # the ISO 2022 codecs raise all the same
        return data.decode("cp1252", "replace")


def _base64_run(run: bytes) -> bytes:
    # One character left over holds less than a byte.
    return binascii.a2b_base64((run[:-1] if len(run) % 4 == 1 else run) + b"==")


def _without_encoded_words(raw: str) -> str:
    pieces: list[str] = []
    # Neighbours in one charset are decoded together: mailers cut in the middle of a character.
    pending = bytearray()
    charset = None
    position = 0
    for word in _ENCODED_WORD.finditer(raw):
        data = header_bytes(word[3])
        data = decode_base64(data) if word[2] in "Bb" else binascii.a2b_qp(data, header=True)
        if word[3] and not data:
            continue  # undecodable, so it is shown as it came
        between = raw[position : word.start()]
        if charset is not None and not between.strip():
            between = ""
        label = word[1].partition("*")[0].lower()
        if between or label != charset:
            pieces += decode_bytes(bytes(pending), charset), between
            pending.clear()
        pending += data
        charset, position = label, word.end()
    pieces += decode_bytes(bytes(pending), charset), raw[position:]
    return "".join(pieces).replace("\ufeff", "")
