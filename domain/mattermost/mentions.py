"""Mentions as the server finds them: in Markdown text, never in code."""

import re
from collections.abc import Iterator

from threadwise.domain.chat.markup import fenced_lines, prose_words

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


def named(text: str) -> set[str]:
    """The usernames that a new post with this text would notify, if there are such users."""
    names = _names(text) if "@" in text else ()
    return {name.rstrip(_EDGE) for name in names} - _EVERYONE - {""}


def without_leading_mention(text: str, username: str) -> str:
    lead = re.match(rf"\s*@{re.escape(username)}[:,.]?(?:[ \t]*\n|[ \t]+|$)", text, re.IGNORECASE)
    return text[lead.end() :] if lead else text


def without_channel_pings(text: str) -> str:
    """A zero-width space after the "@" keeps it quiet. Fenced code is left as it is."""
    if not _PING.search(text):
        return text
    lines = fenced_lines(text, at_margin_only=True)
    return "\n".join(line if is_code else _PING.sub("\\1\u200b", line) for line, is_code in lines)


def _names(text: str) -> Iterator[str]:
    words = " ".join(word for word in prose_words(text) if "@" in word and "://" not in word)
    for word in _WORD.findall(words.lower()):
        word = word.lstrip(_EDGE)
        for piece in [word] if word.startswith("@") else re.split(r"[:.-]", word):
            if piece.startswith("@"):
                yield piece[1:]
