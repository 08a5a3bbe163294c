"""What a mailing list adds under each post."""

import re

from threadwise.adapters.email.signatures import is_rule

_MAX_LINES = 20
_MAX_FOOTERS = 3  # a post to several lists gets one from each

_OF_A_LIST = re.compile(
    r"/listinfo\b|mailing list(?: --|$)|\bto unsubscribe\b|\bunsubscribe ?(?::|<?http)"
    r"|[+-](?:unsubscribe|leave)@|^delivery options: http",
    re.IGNORECASE | re.MULTILINE,
)
# Google Workspace draws no line above it.
_UNRULED = re.compile(r"To unsubscribe from this [\w ,]{1,99} \S{1,64}\+unsubscribe@\S++")


def without_list_footers(lines: list[str]) -> list[str]:
    for _ in range(_MAX_FOOTERS):
        start = _ruled_start(lines) or _unruled_start(lines)
        if not start or _is_announced(lines, start):
            break
        lines = lines[:start]
    return lines


def _ruled_start(lines: list[str]) -> int | None:
    """A ruled line, then the list's business. Words typed under it would end in no address."""
    below: list[str] = []
    for index in range(len(lines) - 1, max(len(lines) - _MAX_LINES, 0), -1):
        line = lines[index].strip()
        if line.startswith(">") or line.endswith("?"):
            return None
        if not is_rule(line) and line != "-":  # Majordomo's is that short
            below += [line] if line else []
        elif below:
            ends_in_address = "@" in below[0] or "://" in below[0]
            return index if ends_in_address and _OF_A_LIST.search("\n".join(below)) else None
    return None


def _unruled_start(lines: list[str]) -> int | None:
    for index in range(len(lines) - 1, max(len(lines) - _MAX_LINES, 0), -1):
        if lines[index].startswith("To ") and _UNRULED.fullmatch(" ".join(lines[index:]).strip()):
            return index
    return None


def _is_announced(lines: list[str], start: int) -> bool:
    """As by "Translate this:". Then the person pasted it."""
    above = next((line for line in reversed(lines[:start]) if line.strip()), "")
    return above.rstrip().endswith(":") and not above.startswith(">")
