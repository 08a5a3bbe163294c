"""Finding the quote at the end of a mail by the marks on its lines: ">", "|" or "Ann>"."""

import re

from threadwise.adapters.email.signatures import is_rule, without_signature
from threadwise.adapters.email.titles import is_original_line, title_end
from threadwise.domain.conversation.attributions import attribution_ending_at
from threadwise.domain.conversation.header_blocks import header_block_end
from threadwise.domain.conversation.passages import without_marks

_NARROWEST_WRAP = 70
_WIDEST_WRAP = 80

# A bar that opens no table's row, a ">" with or without an indent, or "Ann>".
_MARK = re.compile(r"[ \t]{0,8}(?:\|(?!.*\S\s*+\|\s*+$)|>|[A-Z]\w{0,15}>(?= |$))")
_OPEN_LINK = re.compile(r"[(<]https?://[^\s)>]*+$")


def is_marked(line: str) -> bool:
    return bool(_MARK.match(line))


def split_at_trailing_quote(lines: list[str], *, is_reply: bool) -> tuple[list[str], list[str]]:
    """The person's lines without a signature, and the last quote with ">" and its introduction."""
    usual = _with_usual_marks(lines)
    new, quote = _split(usual, is_reply=is_reply)
    return (new, quote) if quote or usual == lines else _split(lines, is_reply=is_reply)


def _with_usual_marks(lines: list[str]) -> list[str]:
    """With ">" on each line of a last quote that has "|", an indent, or lines broken on the way."""
    end = next((n for n in range(len(lines), 0, -1) if _MARK.match(lines[n - 1])), 0)
    marked = []
    for index in range(end - 1, -1, -1):
        line = lines[index]
        if line.startswith(">") or not line.strip():
            marked.append(line)
        elif mark := _MARK.match(line):
            marked.append(">" + line[mark.end() :])
        elif index and _is_rest_of(lines[index - 1], line) and lines[index + 1].startswith(">"):
            marked.append(f"> {line}")
        else:
            break
    start = end - len(marked)
    changed = [*lines[:start], *reversed(marked), *lines[end:]]
    if changed == lines:
        return lines
    # Only the client's introduction tells these from a person's own layout, or their only words.
    introduction = _introduction_start(changed, start)
    if introduction is None and _opens_with_introduction(changed, start):
        introduction = start
    return changed if "".join(lines[: introduction or 0]).strip() else lines


def _is_rest_of(quoted: str, line: str) -> bool:
    """Whether a server broke a quoted line here, and not a person to answer it."""
    if not quoted.startswith(">") or line[0].isupper():
        return False
    if _OPEN_LINK.search(quoted[-500:]):
        return True
    is_full = _NARROWEST_WRAP - len(line.split()[0]) <= len(quoted) <= _WIDEST_WRAP
    return is_full and not quoted.rstrip().endswith((".", "?", "!", ":", "。", "？"))


def _split(lines: list[str], *, is_reply: bool) -> tuple[list[str], list[str]]:
    end = after_last_quote(lines)
    tail = without_signature(lines[end:], after_quote=end > 0)
    if tail or not end:
        return lines[:end] + tail, []
    start = end
    while start and (lines[start - 1].startswith(">") or not lines[start - 1].strip()):
        start -= 1
    introduction = _introduction_start(lines, start)
    if introduction is None:
        # With no attribution, it may be something that the person pasted to ask about.
        is_introduced = start > 0 and lines[start - 1].rstrip().endswith((":", "："))
        if (not is_reply or is_introduced) and not _opens_with_introduction(lines, start):
            return lines[:end], []
    else:
        start = introduction
    own = after_last_quote(lines[:start])
    return lines[:own] + without_signature(lines[own:start]), lines[start:end]


def after_last_quote(lines: list[str]) -> int:
    return next((n for n in range(len(lines), 0, -1) if lines[n - 1].startswith(">")), 0)


def _opens_with_introduction(lines: list[str], quote_start: int) -> bool:
    """Whether the client's lines are within the quote, and have its marks too."""
    opening = [
        without_marks(line) for line in lines[quote_start : quote_start + 20] if line.strip()
    ]
    return bool(header_block_end(opening, 0)) or any(
        attribution_ending_at(opening, index) for index in range(min(len(opening), 3))
    )


def _introduction_start(lines: list[str], quote_start: int) -> int | None:
    """Where the client's lines above the quote at `quote_start` begin, if there are any."""
    if not quote_start:
        return None
    # A wrapped attribution can leave the ">" of its address at the start of a line.
    for end in (quote_start, quote_start - 1):
        if attribution := attribution_ending_at(lines, end):
            return attribution.start
    for start in range(max(quote_start - 10, 0), quote_start):
        if is_original_line(lines[start].strip()):
            if title_end(lines, start) == quote_start:
                return start
        elif header_block_end(lines, start) == quote_start:
            return start
    return quote_start - 1 if is_rule(lines[quote_start - 1]) else None
