"""Mentions as the server finds them: in Markdown text, never in code."""

import re
from collections.abc import Iterator

_FENCE = re.compile(r"[ \t>]*(`{3,}(?=[^`]*$)|~{3,})")
_LIST_ITEM = re.compile(r" {0,3}(?:[-*+]|\d{1,9}[.)])\s")
_BACKTICKS = re.compile(r"(`+)")
_WORD = re.compile(r"[\w:.@-]+")
_EDGE = ":.-_"
_EVERYONE = frozenset({"all", "channel", "here"})
# An entity is decoded before mentions are looked for, so it can spell the "@" or the name.
_PING = re.compile(
    r"(@|&commat;|&#0*64;|&#x0*40;)(?=(?:all|channel|here)(?![^\W_])|[a-z]{0,6}&#)", re.IGNORECASE
)


def mentioned(text: str, username: str) -> tuple[bool, bool]:
    """Whether the text mentions the user, and whether it mentions someone else."""
    names = set(_names(text)) if "@" in text else set()
    own = {
        name
        for name in names
        if name.startswith(username) and not name[len(username) :].strip(_EDGE)
    }
    return bool(own), bool({name.rstrip(_EDGE) for name in names - own} - _EVERYONE - {""})


def without_leading_mention(text: str, username: str) -> str:
    lead = re.match(rf"\s*@{re.escape(username)}[:,.]?(?:[ \t]*\n|[ \t]+|$)", text, re.IGNORECASE)
    return text[lead.end() :] if lead else text


def without_channel_pings(text: str) -> str:
    """A zero-width space after the "@" keeps it quiet. Fenced code is left as it is."""
    if not _PING.search(text):
        return text
    lines = _lines(text, at_margin_only=True)
    return "\n".join(line if is_code else _PING.sub("\\1\u200b", line) for line, is_code in lines)


def _names(text: str) -> Iterator[str]:
    for paragraph in _prose(text):
        words = " ".join(
            word for word in _without_code_spans(paragraph).split() if "://" not in word
        )
        for word in _WORD.findall(words.lower()):
            word = word.lstrip(_EDGE)
            for piece in [word] if word.startswith("@") else re.split(r"[:.-]", word):
                if piece.startswith("@"):
                    yield piece[1:]


def _prose(text: str) -> list[str]:
    """The paragraphs that are neither fenced nor indented code."""
    paragraphs: list[list[str]] = [[]]
    in_list = False
    for line, is_code in _lines(text):
        is_indented = line.startswith(("    ", "\t"))
        if is_code or not line.strip() or (is_indented and not paragraphs[-1] and not in_list):
            paragraphs.append([])
        else:
            in_list = in_list if is_indented else bool(_LIST_ITEM.match(line))
            paragraphs[-1].append(line)
    return ["\n".join(lines) for lines in paragraphs if lines]


def _lines(text: str, *, at_margin_only: bool = False) -> Iterator[tuple[str, bool]]:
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
            opening = fence[1] if fence and not (at_margin_only and fence.start(1)) else ""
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
