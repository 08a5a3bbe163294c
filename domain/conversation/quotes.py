"""What is new in a mail, going by the earlier texts that its session knows.

A paragraph is known by its place and not only by its words: "Friday" typed under a question is
news, however often the history has that word. In doubt, a paragraph is new.
"""

from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from itertools import chain, pairwise

from threadwise.domain.conversation.passages import (
    Passage,
    Recogniser,
    clients_introduction,
    passages,
    possible_introduction,
    without_marks,
)

# What is older is passed on as if it were new.
MAX_KNOWN_CHARACTERS = 100_000
_MAX_LINES = 5_000

_TELLING_WORDS = 8  # nobody repeats this many by chance
_MAX_PLACES = 20  # tried for one paragraph, the latest first
_SHORT_ANSWER_WORDS = 3
_BOUNDARY = ""  # between known mails; no word equals it
_NOTHING = Passage(0, 0)

Words = tuple[str, ...]


def unseen(quoted: str, known_texts: Iterable[str]) -> str:
    """The quote's paragraphs that are not in `known_texts`, with what is needed to place them."""
    lines = quoted.split("\n")
    found = list(passages(lines, clients_introduction))
    known = _Known(known_texts, clients_introduction).among(found)
    kept: list[Passage] = []
    introduction: list[Passage] = []
    for above, passage in pairwise([_NOTHING, *found]):
        if passage.is_introduction:
            introduction = introduction if above.is_introduction else []
            introduction.append(passage)
        elif passage not in known:
            asked = [above] if above in known and _may_be_answered(above) else []
            kept += [*introduction, *asked, passage]
            introduction = []
    if found and found[-1].is_introduction:  # of nothing, so it may be none
        kept += introduction
    return _text(lines, kept)


def without_known_mail(text: str, known_texts: Iterable[str]) -> tuple[str, str]:
    """`text` without the known mails that trail it, and the lines that introduced those.

    They go only from under an introduction, since a person may paste one to ask about it, and
    only if nothing at all was typed into or below them.
    """
    lines = text.rsplit("\n", _MAX_LINES)
    found = list(passages(lines, possible_introduction))
    first = next((n for n, passage in enumerate(found) if _is_written(passage)), 0)
    if not first or found[-1].is_introduction:
        return text, ""
    known = _Known(known_texts, possible_introduction).among(found[first:])
    cut = len(found)
    for index in range(len(found) - 1, first - 1, -1):
        if _is_written(found[index]):
            cut = index
        elif found[index].lines and found[index] not in known:
            break
    if cut == len(found):
        return text, ""
    introductions = [passage for passage in found[cut:] if passage.is_introduction]
    return "\n".join(lines[: found[cut - 1].end]).rstrip(), _text(lines, introductions)


def _is_written(passage: Passage) -> bool:
    """Whether it is an introduction in words, and not only a deeper ">"."""
    return passage.is_introduction and passage.start < passage.end


def _may_be_answered(paragraph: Passage) -> bool:
    """A question, or a line so short that it may be an answer which the history goes on with."""
    words = _words(paragraph)
    return "?" in words or "？" in words or len(words) <= _SHORT_ANSWER_WORDS


def _words(paragraph: Passage) -> Words:
    return tuple(chain.from_iterable(paragraph.lines))


def _text(lines: Sequence[str], kept: list[Passage]) -> str:
    parts, end = [], 0
    for passage in kept:
        parts += [""] * (passage.start > end) + [
            *map(without_marks, lines[passage.start : passage.end])
        ]
        end = passage.end
    return "\n".join(parts).strip()


class _Known:
    """The words of the known mails in one row, and the places at which a quote may take them up."""

    def __init__(self, texts: Iterable[str], introduction_at: Recogniser) -> None:
        row: list[str] = []
        self._line_starts = {0}
        for lines in _latest(texts):
            for passage in (_NOTHING, *passages(lines, introduction_at)):
                for words in passage.lines or [(_BOUNDARY,)]:
                    row += words
                    self._line_starts.add(len(row))
        self._row = tuple(row)
        self._places: dict[Words, deque[int]] = defaultdict(lambda: deque(maxlen=_MAX_PLACES))
        for start in sorted(self._line_starts)[1:-1]:
            self._places[self._row[start : start + _TELLING_WORDS]].appendleft(start)
            if row[start - 1] == _BOUNDARY:
                self._places[_BOUNDARY, row[start]].appendleft(start)

    def among(self, quote: Sequence[Passage]) -> set[Passage]:
        """The paragraphs of `quote` that repeat whole lines of a known mail, in their place."""
        known = set()
        repeated: set[int] = set()  # in the mail that is being read: each line can be there once
        expected: list[int] = []
        is_opening = True
        for index, passage in enumerate(quote):
            if passage.is_introduction:
                repeated, expected, is_opening = set(), [], True
                continue
            words = _words(passage)
            starts = [start for start in expected if self._has(words, start)]
            if not starts and len(words) >= _TELLING_WORDS:
                places = self._places.get(words[:_TELLING_WORDS], ())
                starts = [at for at in places if at not in repeated and self._has(words, at)]
            elif is_opening:
                starts = self._openings(words, quote[index + 1 : index + 2])
            if starts:
                known.add(passage)
                repeated.update(range(starts[0], starts[0] + len(words)))
                expected = [start + len(words) for start in starts]
            is_opening = False
        return known

    def _openings(self, words: Words, below: Sequence[Passage]) -> list[int]:
        """Where a known mail opens so and, if the words might be an answer, goes on as the quote."""
        is_short = len(words) <= _SHORT_ANSWER_WORDS
        following = tuple(chain.from_iterable(map(_words, below))) if is_short else ()
        places = self._places.get((_BOUNDARY, words[0]), ())
        starts = [start for start in places if self._has(words, start)]
        return [start for start in starts if self._has(following, start + len(words))]

    def _has(self, words: Words, start: int) -> bool:
        end = start + len(words)
        return end in self._line_starts and self._row[start:end] == words


def _latest(texts: Iterable[str]) -> list[list[str]]:
    """The lines of each text, as far back as the limits go."""
    latest, characters, lines = [], MAX_KNOWN_CHARACTERS, _MAX_LINES
    for text in reversed(list(texts)):
        if characters <= 0 or lines <= 0:
            break
        latest.append(text[-characters:].split("\n")[-lines:])
        characters -= len(text) + 1
        lines -= len(latest[-1])
    return latest[::-1]
