"""A text that holds earlier mails, as the lines that introduce each and the paragraphs between."""

import re
from collections.abc import Callable, Iterator, Sequence

from attrs import frozen

from threadwise.domain.conversation.attributions import (
    BRACKETED_ADDRESS,
    TIME,
    YEAR,
    attribution_ending_at,
    opens_an_address,
)
from threadwise.domain.conversation.header_blocks import (
    LABEL,
    header_block_end,
    is_title,
    listed_headers_end,
)

Span = tuple[int, int]
Recogniser = Callable[[Sequence[str], int], Span | None]

_MAX_INTRODUCTION_CHARACTERS = 250
_MAX_HEADER_LINES = 8

# In scripts without spaces a line may be wrapped anywhere, and a tick or an emoji is an answer.
_UNSPACED = r"\u0e00-\u0eff\u3040-\u9fff\uac00-\ud7af"
_WORD = re.compile(rf"[{_UNSPACED}?？\u2600-\u27bf\U0001f300-\U0001faff]|[^\W_{_UNSPACED}]+")
_QUOTE_MARKS = re.compile(r"^(?>>[ \t]{0,2}(?=>))*+> ?")
_ROW = re.compile(rf"[\s*|]{{0,9}}{LABEL}[\s*]{{0,3}}[:：|]")


@frozen
class Passage:
    """Lines `start` to `end` of a text, and the words of each unless it is an introduction."""

    start: int
    end: int
    lines: tuple[tuple[str, ...], ...] = ()

    @property
    def is_introduction(self) -> bool:
        return not self.lines


def without_marks(line: str) -> str:
    return _QUOTE_MARKS.sub("", line)


def passages(marked: Sequence[str], introduction_at: Recogniser) -> Iterator[Passage]:
    """A deeper ">" begins another mail too, and has an introduction of no lines."""
    lines = [without_marks(line) for line in marked]
    for index in range(1, len(lines)):
        is_deeper = marked[index].count(">") > marked[index - 1].count(">")
        if is_deeper and ">" not in lines[index] and opens_an_address(lines, index - 1):
            lines[index] = f"> {lines[index]}"  # no mark, but the end of a wrapped address
    start = index = depth = 0
    while index < len(lines):
        span = introduction_at(lines, index) if lines[index].strip() else None
        if lines[index].strip():
            above, depth = depth, marked[index].count(">") - lines[index].count(">")
            span = span or ((index, index) if depth > above else None)
        if span:
            yield from _paragraphs(lines, start, span[0])
            yield Passage(max(span[0], start), span[1])
            start = span[1]
        index = max(index + 1, start)
    yield from _paragraphs(lines, start, len(lines))


def clients_introduction(lines: Sequence[str], index: int) -> Span | None:
    """Lines that a client surely wrote, so that nobody misses them."""
    has_title = is_title(lines[index])
    if end := listed_headers_end(lines, index + has_title) or header_block_end(lines, index):
        return index, end
    if attribution := attribution_ending_at(lines, index):
        return attribution.start, index + 1
    return (index, index + 1) if has_title and "----" in lines[index] else None


def possible_introduction(lines: Sequence[str], index: int) -> Span | None:
    """Also what only looks like one, in any language. A person may have written it."""
    if span := clients_introduction(lines, index):
        return span
    end = index
    while end < min(index + _MAX_HEADER_LINES, len(lines)) and _ROW.match(lines[end]):
        end += 1
    if end - index >= 3 and _says_who_or_when(" ".join(line[:99] for line in lines[index:end])):
        return index, end
    line = lines[index].rstrip()
    is_heading = line.endswith((":", "：")) and len(line) <= _MAX_INTRODUCTION_CHARACTERS
    return (index, index + 1) if is_heading and _says_who_or_when(line) else None


def _says_who_or_when(text: str) -> bool:
    return bool(BRACKETED_ADDRESS.search(text) or (YEAR.search(text) and TIME.search(text)))


def _paragraphs(lines: Sequence[str], start: int, end: int) -> Iterator[Passage]:
    said: list[tuple[str, ...]] = []
    for index in range(start, end):
        if words := words_in(lines[index]):
            said.append(words)
        elif said:
            yield Passage(index - len(said), index, tuple(said))
            said = []
    if said:
        yield Passage(end - len(said), end, tuple(said))


def words_in(line: str) -> tuple[str, ...]:
    """Clients rewrap a quote, and quote the rendering of Markdown rather than its source."""
    return tuple(_WORD.findall(line.casefold()))
