"""Splitting Markdown into messages that each fit a platform's limit.

1. Only white space at a cut is lost. A word is cut only if it is longer than a message.
2. A code block that spans a cut is closed before it and opened again after it.
3. A table that does not fit the rest of a message begins the next. One that is longer than a
   message is cut between rows, and its header is repeated.
4. A cut depends only on the text near it, so the chunks of a growing text stay put.
"""

import json
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Callable

from attrs import frozen

MIN_LIMIT = 64
_LOOK_AHEAD = 9  # enough to see an indented fence

# The bounds keep a fence's two lines well under MIN_LIMIT, so every chunk has room for text.
_FENCE = re.compile(r"^( {0,6})(?:(`{3,10})([^`\n]*)|(~{3,10})(?!~)(.*))$", re.MULTILINE)
_LANGUAGE = re.compile(r"[A-Za-z0-9+#-]{1,12}(?!\S)")
_BLANK_LINES = re.compile(r"(?:[ \t\r]*\n)*")
_TABLE = re.compile(
    r"^(?P<header>(?=.*\|).*+\n(?=.*\|)(?=.*-)[ \t\r>|:-]++\n)(?:(?=.*\|).*+\n?)+", re.MULTILINE
)


@frozen
class _Fence:
    marker: str
    indent: str
    language: str

    def is_closed_by(self, line: re.Match[str]) -> bool:
        is_bare = not (line[3] or line[5] or "").strip()
        is_at_its_level = len(line[1]) < len(self.indent) + 4
        return is_bare and is_at_its_level and (line[2] or line[4]).startswith(self.marker)


def wire_size(text: str) -> int:
    """The bytes that text takes inside a JSON string at worst: with all but ASCII escaped."""
    return len(json.dumps(text)) - 2


def split(text: str, *, max_characters: int, max_bytes: int | None = None) -> list[str]:
    """Cut `text` into chunks within both limits. Bytes are counted by `wire_size`."""
    longest = min(max_characters, max_bytes or max_characters)
    if longest < MIN_LIMIT:
        raise ValueError(f"a message limit must be at least {MIN_LIMIT}, not {longest}")

    def fits(chunk: str) -> bool:
        return len(chunk) <= longest and (max_bytes is None or wire_size(chunk) <= max_bytes)

    text = text.rstrip()
    tables = list(_TABLE.finditer(text)) if "|" in text else []
    chunks = []
    opening = ""
    start = _after_blank_lines(text, 0)
    while start < len(text):
        piece = _fitting(opening, text[start : start + longest + _LOOK_AHEAD], fits)
        table = _table_across(tables, start + len(piece))
        if table and _open_fence(opening + piece):
            table = None
        if table:
            piece = _whole_rows(piece, start, table)
        if piece.strip():
            chunks.append(_closed(opening + piece))
        start = _after_blank_lines(text, start + len(piece))
        fence = _open_fence(opening + piece)
        if fence and (line := _FENCE.match(text, start)) and fence.is_closed_by(line):
            # The chunk was just given this very line.
            fence, start = None, _after_blank_lines(text, line.end())
        opening = f"{fence.indent}{fence.marker}{fence.language}\n" if fence else ""
        if table and not fence and table.end("header") <= start and fits(table["header"] * 2):
            opening = table["header"]
    return chunks


def _table_across(tables: list[re.Match[str]], cut: int) -> re.Match[str] | None:
    begun = bisect_right(tables, cut - 1, key=lambda table: table.start())
    return tables[begun - 1] if begun and cut < tables[begun - 1].end() - 1 else None


def _whole_rows(piece: str, start: int, table: re.Match[str]) -> str:
    """Less of a piece that begins at `start` and ends inside the table."""
    if table.start() > start:
        return piece[: table.start() - start]
    first_row = max(table.end("header") - start, 1)
    row_end = table.string.rfind("\n", start + first_row, start + len(piece) + 1)
    return piece[: row_end - start] if row_end > 0 else piece


def _fitting(opening: str, window: str, fits: Callable[[str], bool]) -> str:
    """The start of `window` that makes the best chunk."""
    if fits(opening + window) and fits(_closed(opening + window)):
        return window
    room = bisect_right(range(len(window)), False, key=lambda n: not fits(opening + window[:n])) - 1
    while True:
        piece = window[: _best_cut(window, room)]
        if fits(_closed(opening + piece)):
            return piece
        room = len(piece) - 1


def _best_cut(window: str, room: int) -> int:
    """How much to take: up to a paragraph, a line or a word, whichever wastes little."""
    for separator, earliest in (("\n\n", room // 2), ("\n", room // 4)):
        if (cut := window.rfind(separator, max(earliest, 1), room + len(separator))) > 0:
            return cut
    for cut in range(room, 0, -1):
        # A cut before backticks would put them at the start of a line, where they open a block.
        if window[cut - 1].isspace() and not window[cut : cut + _LOOK_AHEAD].lstrip(" ").startswith(
            ("```", "~~~")
        ):
            return cut
    while room > MIN_LIMIT // 4 and _joined(window[room - 1], window[room]):
        room -= 1
    return max(room, 1)


def _joined(before: str, after: str) -> bool:
    return "\u200d" in (before, after) or unicodedata.category(after).startswith("M")


def _open_fence(text: str) -> _Fence | None:
    fence = None
    for line in _FENCE.finditer(text):
        if fence is None:
            language = _LANGUAGE.match((line[3] or line[5] or "").strip())
            fence = _Fence(line[2] or line[4], line[1], language[0] if language else "")
        elif fence.is_closed_by(line):
            fence = None
    return fence


def _closed(text: str) -> str:
    text = text.rstrip()
    fence = _open_fence(text)
    return f"{text}\n{fence.indent}{fence.marker}" if fence else text


def _after_blank_lines(text: str, start: int) -> int:
    blank = _BLANK_LINES.match(text, start)
    return blank.end() if blank else start
