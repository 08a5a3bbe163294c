"""Making other people's text safe to store, send and show."""

import html
import re
from contextlib import suppress
from datetime import datetime, timedelta

_UNENCODABLE = re.compile("[\0\ud800-\udfff]")
_CONTROLS = re.compile("[\\s\0-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+")
_LONG_REFERENCE = re.compile(r"&#\d{20,}+;?")
_EPOCH = datetime(1970, 1, 1)  # noqa: DTZ001


def encodable(text: str) -> str:
    """Replace NUL and lone surrogates, which servers and databases refuse."""
    return text if text.isascii() and "\0" not in text else _UNENCODABLE.sub("\ufffd", text)


def unescaped(markup: str) -> str:
    """As `html.unescape`, which raises on a number with thousands of digits."""
    if "&" not in markup:
        return markup
    return html.unescape(_LONG_REFERENCE.sub("\ufffd", markup))  # noqa: TID251


def shorten(text: str, max_characters: int) -> str:
    return text if len(text) <= max_characters else text[: max_characters - 1] + "…"


def one_line(text: str, max_characters: int = 200) -> str:
    """Text for a name, header or terminal: no line breaks, escapes or direction overrides."""
    return shorten(encodable(_CONTROLS.sub(" ", text).strip()), max_characters)


def utc_time(seconds: float | None) -> str | None:
    """As "2026-03-02T10:15:00Z". None for a time that no calendar has."""
    with suppress(OverflowError):
        if seconds is not None:
            return f"{(_EPOCH + timedelta(seconds=seconds)).isoformat(timespec='seconds')}Z"
    return None


def fenced(text: str) -> str:
    """As a Markdown code block, which nothing in it can close."""
    # A fence of more than ten backticks is not carried over to a next message.
    text = re.sub("`{9}(?=`)", "\\g<0>\u200b", text)
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}\n{text}\n{fence}"
