"""Finding an earlier or forwarded mail that has no ">" marks, by the lines that introduce it."""

from threadwise.adapters.email.marked_quotes import is_marked
from threadwise.adapters.email.titles import is_forward_line, is_original_line, title_end
from threadwise.domain.conversation.attributions import (
    Attribution,
    attribution_ending_at,
    is_only_who_and_when,
)
from threadwise.domain.conversation.header_blocks import header_block_end

_MAX_LINES_ABOVE_QUOTE = 100


def unmarked_mail(lines: list[str], topic: str, *, is_reply: bool) -> tuple[int, bool] | None:
    """Where an earlier mail without ">" marks begins, and whether it is forwarded."""
    in_code = in_quote = False
    has_fences = "\n".join(["", *lines]).count("\n```") > 1
    for index, line in enumerate(lines):
        if (in_quote and line.startswith(">")) or not (bare := line.strip()):
            continue
        in_quote = line.startswith(">")
        in_code ^= has_fences and line.startswith("```")
        if in_code:
            continue
        if is_forward_line(bare):
            return index, True
        if end_of_headers := header_block_end(lines, index, topic if is_reply else ""):
            start, end = index, end_of_headers
        elif is_original_line(bare):
            start, end = index, title_end(lines, index)
        elif (attribution := attribution_ending_at(lines, index)) and (
            attribution.is_certain or (is_reply and _stands_apart(lines, attribution, index))
        ):
            start, end = attribution.start, index + 1
            if _has_its_quote_further_down(lines, end):
                in_quote = True
                continue
        else:
            continue
        if not is_marked(_next_filled(lines, end).lstrip()):
            return start, False
    return None


def _stands_apart(lines: list[str], attribution: Attribution, last: int) -> bool:
    """Whether a short attribution is laid out as a client does it: in a reply, that is enough."""
    text = " ".join(lines[attribution.start : last + 1]).rstrip()
    is_closed = text.endswith((":", "：")) or not "".join(lines[last + 1 : last + 2]).strip()
    return (
        attribution.start > 0
        and not lines[attribution.start - 1].strip()
        and not text.startswith(">")
        and is_closed
        and bool(_next_filled(lines, last + 1))
        and is_only_who_and_when(text)
    )


def _has_its_quote_further_down(lines: list[str], start: int) -> bool:
    """Whether ">" lines follow with no other attribution: then what is between was typed."""
    for index in range(start, min(start + _MAX_LINES_ABOVE_QUOTE, len(lines))):
        if attribution_ending_at(lines, index):
            return False
        if lines[index].startswith(">"):
            return True
    return False


def _next_filled(lines: list[str], start: int) -> str:
    return next((lines[n] for n in range(start, len(lines)) if lines[n].strip()), "")
