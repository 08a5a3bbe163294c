"""Taking a person or a session out of what the rules remember."""

import re
from typing import Any

from threadwise.domain.inputs.addresses import canonical, is_address
from threadwise.domain.routing.keys import join_key, split_key
from threadwise.domain.routing.slots import slot_of


def is_person(name: str, *, is_known: bool) -> bool:
    """A bare word must be on record. Otherwise it could be any part of other people's keys."""
    return is_known or "@" in name


def is_session(name: str, *, is_known: bool) -> bool:
    return is_known or "/" in name


def is_theirs(key: str, name: str) -> bool:
    """Whether `name` is a part of the key or of a key within it. A key's first part is its kind."""
    return any(part == name or is_theirs(part, name) for part in split_key(key)[1:])


def without(name: str, key: str, value: Any) -> Any:
    """An entry's value without `name`, or None if the entry is about it.

    In a list, such as the Cc of someone else's thread, only the name goes.
    """
    try:
        if (slot := slot_of(key, value)) is None:  # not ours, so any of it could be a name
            return None if is_theirs(key, name) else _without(name, value)
        ids = zip(slot.parts, split_key(key)[1:], strict=True)
        if any(id_ == name or is_theirs(id_, name) for part, id_ in ids if part in slot.whose):
            return None
        if slot.fields:
            return value | _without(name, {f: value[f] for f in slot.fields if f in slot.whose})
        return _without(name, value) if "value" in slot.whose else value
    except _IsAbout:
        return None


def unnamed(name: str, words: str) -> str:
    """A server's words, such as a refused recipient's error, without the name."""
    return re.sub(re.escape(name), "[forgotten]", words, flags=re.IGNORECASE)


def spellings(name: str) -> set[str]:
    """How `name` looks inside a key, and inside a key within a key."""
    return {join_key(name), join_key(join_key(name))}


class _IsAbout(Exception):
    pass


def _without(name: str, value: Any) -> Any:
    match value:
        case list():
            return [_without(name, item) for item in value if not _is_about(name, item)]
        case dict():
            return {
                key: unnamed(name, item) if key == "detail" else _without(name, item)
                for key, item in value.items()
                if not _is_about(name, key)
            }
        case str() if (canonical(value) if is_address(value) else value) == name:
            raise _IsAbout
        case _:
            return value


def _is_about(name: str, value: Any) -> bool:
    try:
        _without(name, value)
    except _IsAbout:
        return True
    return False
