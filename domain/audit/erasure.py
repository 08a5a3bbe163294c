"""Taking a person or a session out of what the rules remember."""

import re
from collections.abc import Set
from typing import Any

from threadwise.domain.inputs.addresses import canonical, is_address
from threadwise.domain.routing.keys import join_key, split_key
from threadwise.domain.routing.slots import PAUSED, slot_of

FORGOTTEN = "[forgotten]"


def is_person(name: str, *, is_known: bool) -> bool:
    """A bare word must be on record. Otherwise it could be any part of other people's keys."""
    return is_known or "@" in name


def is_session(name: str, *, is_known: bool) -> bool:
    return is_known or "/" in name


def is_theirs(key: str, names: Set[str]) -> bool:
    """Whether a name is a part of the key or of a key within it. A key's first part is its kind."""
    return any(part in names or is_theirs(part, names) for part in split_key(key)[1:])


def without(names: Set[str], key: str, value: Any) -> Any:
    """An entry's value without the names, or None if the entry is about one.

    In a list, such as the Cc of someone else's thread, only the name goes.
    """
    try:
        if (slot := slot_of(key, value)) is None:  # not ours, so any of it could be a name
            return None if is_theirs(key, names) else _without(names, value)
        ids = zip(slot.parts, split_key(key)[1:], strict=True)
        if any(id_ in names or is_theirs(id_, names) for part, id_ in ids if part in slot.whose):
            return None
        if slot is PAUSED:
            return _pause_without(names, value)
        if slot.fields:
            return value | _without(names, {f: value[f] for f in slot.fields if f in slot.whose})
        return _without(names, value) if "value" in slot.whose else value
    except _IsAbout:
        return None


def unnamed(names: Set[str], words: str) -> str:
    """A server's words, such as a refused recipient's error, without the names."""
    longest_first = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    return re.sub(longest_first, FORGOTTEN, words, flags=re.IGNORECASE) if names else words


def mentions(names: Set[str], value: Any) -> bool:
    """Whether a name stands as a word of its own anywhere in the JSON."""
    match value:
        case list():
            return any(mentions(names, item) for item in value)
        case dict():
            return mentions(names, [*value, *value.values()])
        case str():
            whole = (rf"(?<![\w+-])(?<!\w\.){re.escape(n)}(?![\w@-]|[.:]\w)" for n in names)
            return any(re.search(pattern, value, re.IGNORECASE) for pattern in whole)
        case _:
            return False


def spellings(name: str) -> set[str]:
    """How `name` looks inside a key, and inside keys within keys."""
    once = join_key(name)
    return {once, join_key(once), join_key(join_key(once))}


def _pause_without(names: Set[str], pause: Any) -> Any:
    """It goes on, whoever made it."""
    if pause["by"] in names:
        return pause | {"by": FORGOTTEN, "by_name": "", "note": ""}
    return pause | {"note": ""} if mentions(names, pause["note"]) else pause


class _IsAbout(Exception):
    pass


def _without(names: Set[str], value: Any) -> Any:
    match value:
        case list():
            return [_without(names, item) for item in value if not _is_about(names, item)]
        case dict():
            return {
                key: unnamed(names, item) if key == "detail" else _without(names, item)
                for key, item in value.items()
                if not _is_about(names, key)
            }
        case str() if (canonical(value) if is_address(value) else value) in names:
            raise _IsAbout
        case _:
            return value


def _is_about(names: Set[str], value: Any) -> bool:
    try:
        _without(names, value)
    except _IsAbout:
        return True
    return False
