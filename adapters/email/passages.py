"""The text of one part of a mail."""

import re

from attrs import frozen

from threadwise.adapters.email.flowed import unflow
from threadwise.adapters.email.html import declared_charset, read_html
from threadwise.domain.email.decoding import decode_bytes, names_a_charset

MAX_TEXT_CHARACTERS = 200_000
MAX_SOURCE_BYTES = 1_000_000  # of one part, without embedded pictures

_LINE_BREAK = re.compile(r"\r\n?")


@frozen
class Passage:
    text: str = ""
    asides: tuple[str, ...] = ()
    """Lines that go with the text and are not in it, such as the address of a picture."""
    is_attached: bool = False
    """It is in a mail within the mail, so all of it is meant to be read."""
    was_cut: bool = False


def aside(text: str) -> Passage:
    return Passage(asides=tuple(filter(str.strip, text.splitlines())))


def passage_of(data: bytes, kind: str, parameters: dict[str, str], *, max_bytes: int) -> Passage:
    charset = parameters.get("charset")
    if kind == "text/html" and not names_a_charset(charset):
        charset = declared_charset(data)
    text = _LINE_BREAK.sub("\n", decode_bytes(data[:max_bytes], charset))
    asides: list[str] = []
    if kind == "text/html":
        text, asides = read_html(text)
    was_cut = len(data) > max_bytes or len(text) > MAX_TEXT_CHARACTERS
    text = text[:MAX_TEXT_CHARACTERS]
    if kind != "text/html" and parameters.get("format", "").lower() == "flowed":
        text = unflow(text, delete_space=parameters.get("delsp", "").lower() == "yes")
    return Passage(text, tuple(asides), was_cut=was_cut)
