"""Mentions as the server finds them: in Markdown text, never in code or a link's address."""

import re
from collections.abc import Iterator
from itertools import pairwise

from threadwise.domain.chat.markup import after_leading
from threadwise.domain.mattermost.prose import PADDING, prose_of

_WORD = re.compile(rf"[\w:.@{PADDING}-]+")
_AT_SIGN = re.compile(f"@{PADDING}*")
_EDGE = ":.-_"
_EVERYONE = frozenset({"all", "channel", "here"})
# An entity is decoded before mentions are looked for, so it can spell the "@" or the name.
_MAY_PING = re.compile(r"@(?:all|channel|here)|&#|&commat;", re.IGNORECASE)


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
    rest = after_leading(f"@{username}", text)
    return text if rest is None else rest


def without_channel_pings(text: str) -> str:
    """A zero-width space after the "@" keeps it quiet. What would ping nobody is left as it is."""
    if not _MAY_PING.search(text):
        return text
    cuts = [
        word.start() + sign.end()
        for word in _WORD.finditer(prose_of(text))
        if not _EVERYONE.isdisjoint(name.rstrip(_EDGE) for name in _names_in(word[0]))
        for sign in _AT_SIGN.finditer(word[0])
    ]
    return "\u200b".join(text[start:end] for start, end in pairwise([0, *cuts, len(text)]))


def _names(text: str) -> Iterator[str]:
    for word in _WORD.findall(prose_of(text)):
        yield from _names_in(word)


def _names_in(word: str) -> list[str]:
    if "@" not in word:
        return []
    word = word.replace(PADDING, "").lower().lstrip(_EDGE)
    pieces = [word] if word.startswith("@") else re.split(r"[:.-]", word)
    return [piece[1:] for piece in pieces if piece.startswith("@")]
