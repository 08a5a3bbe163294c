"""Text as terms for a full-text index. They are made here, so no database's locale has a say."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Collection, Iterable
from typing import NamedTuple

from threadwise.domain.inputs.text import one_line

MAX_TERM_CHARACTERS = 40
MAX_DOCUMENT_CHARACTERS = 200_000
"""Of its distinct terms. A tsvector holds 1 MB."""
_LEAD_CHARACTERS = 40

# Thai, Lao, Myanmar, Khmer, kana and Han have no spaces, so each pair of characters is a term.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_ACCENTS = re.compile("[\u0300-\u036f]")
_RUNS = re.compile(rf"([{_UNSPACED}]+)|([^\W_{_UNSPACED}]+)")


def terms_in(text: str) -> list[str]:
    terms: list[str] = []
    for unspaced, word in _RUNS.findall(_folded(text)):
        if word:
            terms.append(word[:MAX_TERM_CHARACTERS])
        else:
            terms += (unspaced[start : start + 2] for start in range(len(unspaced)))
    return list(dict.fromkeys(terms))


def _folded(text: str) -> str:
    """Without letter case and accents, which people do not type when they search."""
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text)).casefold()
    return unicodedata.normalize("NFC", bare)


def document(names: Iterable[str], texts: Iterable[str]) -> str:
    """A term is found by its start, so a name is there with each of its endings."""
    endings = [term[n:] for term in terms_in(" ".join(names)) for n in range(len(term) - 1 or 1)]
    terms = dict.fromkeys([*endings, *terms_in(" ".join(texts))])
    return " ".join(terms)[:MAX_DOCUMENT_CHARACTERS].rstrip()


class Sought(NamedTuple):
    term: str
    may_go_on: bool


def sought_in(query: str) -> list[Sought]:
    """What stands before an @ ends there, or bo@example.org would find bot@example.org."""
    ends = terms_in(" ".join(re.findall(r"[^\W_]+(?=@)", query)))
    return [Sought(term, term not in ends) for term in terms_in(query)]


def matches(terms: str, sought: Collection[Sought]) -> bool:
    """As the index would answer for that document."""
    spaced = f" {terms} "
    return all(f" {term}{'' if may_go_on else ' '}" in spaced for term, may_go_on in sought)


def excerpt(text: str, query: str) -> str:
    """A line of the text, from a little before the first place where it matches."""
    first = re.search("|".join(map(re.escape, terms_in(query))), _folded(text))
    # Folding can change a text's length, as of "ß".
    place = first.start() if first else 0
    found_at = bisect_left(range(len(text)), place, key=lambda end: len(_folded(text[:end])))
    start = max(found_at - _LEAD_CHARACTERS, 0)
    return one_line(("…" if start else "") + text[start : start + 1_000])
