"""The memory of a router, in a mapping of the user's."""

from collections.abc import MutableMapping
from shelve import Shelf
from typing import Any

from threadwise.domain.routing.memory import Updates


class RouterMemory:
    def __init__(self, entries: MutableMapping[str, Any]) -> None:
        if not isinstance(entries, MutableMapping):
            kind = type(entries).__name__
            raise TypeError(
                f"memory must be a mutable mapping, as a dict or a shelf is, not {kind}"
            )
        self._entries = entries

    def get(self, key: str, /) -> Any:
        return self._entries.get(key)

    def write(self, updates: Updates) -> None:
        for key, value in updates.items():
            if value is None:
                self._entries.pop(key, None)
            else:
                self._entries[key] = value
        if updates and isinstance(self._entries, Shelf):
            self._entries.sync()  # a bot is more often killed than it closes its shelf
