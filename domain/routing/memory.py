"""What an account's rules remember from one message to the next."""

from collections.abc import Mapping
from typing import Any, Protocol

Updates = Mapping[str, Any]
"""Entries to write into the memory. Values are plain JSON; None forgets the entry."""


class Memory(Protocol):
    """What an account's rules asked to remember. A dict will do."""

    def get(self, key: str, /) -> Any: ...
