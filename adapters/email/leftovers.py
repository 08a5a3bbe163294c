"""What parting a mail's text leaves over. It is found by comparing, so that no rule can lose words."""

from collections import Counter
from collections.abc import Iterable

from threadwise.adapters.email.signatures import is_rule

_MARGIN = ">| \t\xa0"


def left_over(text: str, new: str, quoted: str) -> str:
    """The lines of `text` that are in neither `new` nor `quoted`: signatures and footers."""
    lines = _without(text.split("\n"), new)
    # From below, since a signature may be there again in the quote under it.
    lines = _without(reversed(lines), quoted)[::-1]
    return "\n".join(line.rstrip() for line in lines if not is_rule(line))


def _without(lines: Iterable[str], taken: str) -> list[str]:
    counts = Counter(line.strip(_MARGIN).strip() for line in taken.split("\n"))
    rest = []
    for line in lines:
        if not (words := line.strip(_MARGIN).strip()):
            continue
        if counts[words]:
            counts[words] -= 1
        else:
            rest.append(line)
    return rest
