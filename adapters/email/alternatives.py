"""Versions of one text, as plain text and HTML. They should say the same, and often do not."""

import re
from collections.abc import Sequence

from threadwise.adapters.email.passages import Passage
from threadwise.domain.conversation.passages import words_in

Version = Sequence[Passage]

_MAX_STUB_WORDS = 60
_LINK = re.compile(r"https?://[^\s<>]*[^\s<>.,;:!?)\]/]")
_ITEM_NUMBER = re.compile(r"^[> ]*+\d+\. ")


def merged(plain: Version, rich: Version, others: Sequence[Version]) -> list[Passage]:
    """Plain text unless it only stands in for the rich one, and aside what only the rest says."""
    chosen, *rest = (rich, plain) if _is_stub(_text(plain), _text(rich)) else (plain, rich)
    given = "\n".join([_text(chosen), *(line for each in chosen for line in each.asides)])
    spelled_alike = set(given.split())  # most lines need no closer look
    known = set[str]()
    asides = []
    for passage in (passage for version in (*rest, *others) for passage in version):
        lines = [*passage.text.split("\n"), *passage.asides]
        if doubtful := [line for line in lines if not spelled_alike.issuperset(line.split())]:
            known = known or _terms(given)
            news = [line for line in doubtful if not _terms(_ITEM_NUMBER.sub("", line)) <= known]
            known |= _terms("\n".join(news))
            asides += news
        if passage.was_cut and not any(each.was_cut for each in chosen):
            asides.append("[The rest of another version of this text was cut: it is too long.]")
    return [*chosen, Passage(asides=tuple(asides))]


def _is_stub(plain: str, rich: str) -> bool:
    """Whether it is blank, or a few words such as "Please view this mail in your browser"."""
    if len(plain.split()) > _MAX_STUB_WORDS:
        return False
    said = _words(_LINK.sub("", plain))
    if not _words(plain):
        return bool(rich.strip())
    meant = _words(_LINK.sub("", rich))
    lacking = len(meant - said)
    return lacking > max(len(meant & said), 1) or (lacking > 0 and "html" in said - meant)


def _text(version: Version) -> str:
    return "\n".join(passage.text for passage in version)


def _words(text: str) -> set[str]:
    return set(words_in(text))


def _terms(text: str) -> set[str]:
    return _words(text) | set(_LINK.findall(text))
