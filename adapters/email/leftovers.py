"""What parting a mail's text leaves over. It is found by comparing, so that no rule can lose words."""

from collections import Counter

from threadwise.adapters.email.signatures import is_rule

_MARGIN = ">| \t\xa0"


def left_over(text: str, new: str, quoted: str) -> str:
    """The lines of `text` that are in neither `new` nor `quoted`: signatures and footers."""
    lines = _without(_filled_lines(text), new)
    # From below, since a signature may be there again in the quote under it.
    lines = _without(lines[::-1], quoted)[::-1]
    return "\n".join(line.rstrip() for _, line in lines if not is_rule(line))


def _filled_lines(text: str) -> list[tuple[str, str]]:
    """Each without its margin, and as it is."""
    return [(words, line) for line in text.split("\n") if (words := line.strip(_MARGIN).strip())]


def _without(lines: list[tuple[str, str]], taken: str) -> list[tuple[str, str]]:
    counts = Counter([words for words, _ in _filled_lines(taken)])
    rest = []
    for words, line in lines:
        if counts.get(words):
            counts[words] -= 1
        else:
            rest.append((words, line))
    return rest
