"""Mentions in Markdown: the prose in which they count, and what follows a leading one."""

import re
from collections.abc import Iterator

_FENCE = re.compile(r"[ \t>]*(`{3,}(?=[^`]*$)|~{3,})")
_LIST_ITEM = re.compile(r" {0,3}(?:[-*+]|\d{1,9}[.)])\s")
_BACKTICKS = re.compile(r"(`+)")
_GAP = r"(?>[^\S\n]|\u200b)"
_AFTER_A_MENTION = re.compile(
    rf"""
    (?: {_GAP}*+ [：，、]
      | (?: {_GAP}*+ [:,] | \. ) (?= \s | $ | [!/]\w )  # not :tada: or bot.py
      | (?<=\)) [:,]?                                  # a link has ended anyway
      | (?= {_GAP} | \n | $ ) )
    {_GAP}*+ (?: \\? \n )?
    """,
    re.VERBOSE,
)


def after_leading(mention: str, text: str) -> str | None:
    """The rest of a text that begins with that mention, perhaps emphasised or after an @."""
    lead = re.match(rf"\s*+([*_]{{0,3}})@?{re.escape(mention)}\1", text, re.IGNORECASE)
    end = _AFTER_A_MENTION.match(text, lead.end()) if lead else None
    return text[end.end() :] if end else None


def prose_words(text: str) -> Iterator[str]:
    """The words outside code blocks and code spans."""
    for paragraph in _prose(text):
        yield from _without_code_spans(paragraph).split()


def _prose(text: str) -> list[str]:
    """The paragraphs that are neither fenced nor indented code."""
    paragraphs: list[list[str]] = [[]]
    in_list = False
    for line, is_code in _fenced_lines(text):
        is_indented = line.startswith(("    ", "\t"))
        if is_code or not line.strip() or (is_indented and not paragraphs[-1] and not in_list):
            paragraphs.append([])
        else:
            in_list = in_list if is_indented else bool(_LIST_ITEM.match(line))
            paragraphs[-1].append(line)
    return ["\n".join(lines) for lines in paragraphs if lines]


def _fenced_lines(text: str) -> Iterator[tuple[str, bool]]:
    """Each line, and whether it is part of a fenced block."""
    opening, prefix = "", ""
    for line in text.split("\n"):
        fence = _FENCE.match(line)
        if opening:
            yield line, True
            if fence and fence[1].startswith(opening) and not line[fence.end() :].strip():
                own = line[: fence.start(1)].expandtabs(4)
                is_at_its_level = (
                    own.count(">") == prefix.count(">") and len(own) <= len(prefix) + 3
                )
                opening = "" if is_at_its_level else opening
        else:
            opening = fence[1] if fence else ""
            prefix = line[: fence.start(1)].expandtabs(4) if fence else ""
            yield line, bool(opening)


def _without_code_spans(paragraph: str) -> str:
    pieces = _BACKTICKS.split(paragraph)
    last = {run: n for n, run in enumerate(pieces) if n % 2}
    kept, opening = [], ""
    for n, piece in enumerate(pieces):
        if opening:
            opening = "" if n % 2 and piece == opening else opening
        elif n % 2:
            opening = piece if last[piece] > n else ""
        else:
            kept.append(piece)
    return " ".join(kept)
