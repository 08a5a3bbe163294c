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


def without_list_footers(lines: list[str]) -> list[str]:
    for _ in range(_MAX_FOOTERS):
        if (start := _footer_start(lines)) is None:
            break
        lines = lines[:start]
    return lines


def _footer_start(lines: list[str]) -> int | None:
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
            is_set_apart = lines[index - 1].rstrip().endswith(":")
            is_footer = ends_in_address and not is_set_apart and _OF_A_LIST.search("\n".join(below))
            return index if is_footer else None
    return None
