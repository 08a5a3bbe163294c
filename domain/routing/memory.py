"""What an account's rules remember from one message to the next."""

from collections.abc import Callable, Mapping
from typing import Any, Generic, Literal, Protocol, TypeVar, cast

from attrs import evolve, field, frozen

from threadwise.domain.routing.keys import join_key

T = TypeVar("T")
V = TypeVar("V")

Updates = Mapping[str, Any]
"""Entries to write into the memory. Values are plain JSON; None forgets the entry."""
Lifetime = Literal["record", "session"]


class Memory(Protocol):
    """What an account's rules asked to remember. A dict will do."""

    def get(self, key: str, /) -> Any: ...


@frozen
class Slot(Generic[T]):
    """One kind of entry. Its key is `kind`, then an id for each of `parts`."""

    kind: str
    parts: tuple[str, ...]
    fields: tuple[str, ...] = ()
    """Those of its value, if that is an object."""
    whose: tuple[str, ...] = field(kw_only=True)
    """The parts and fields, or the whole "value", that can name a person or a session."""
    lifetime: Callable[[list[str], Any, Memory], Lifetime] = lambda *_: "session"
    """Which retention an entry falls under, given its key's ids and its stored value."""
    value_class: Callable[..., Any] | None = None

    def holding(self, value_class: Callable[..., V]) -> "Slot[V]":
        """The same entries, read and written as an attrs class with those `fields`."""
        return cast("Slot[V]", evolve(self, value_class=value_class))

    def get(self, memory: Memory, *ids: str) -> T | None:
        value = memory.get(join_key(self.kind, *ids))
        return cast("T | None", self.value_class(**value) if value and self.value_class else value)

    def put(self, *ids: str, value: T | None) -> dict[str, Any]:
        stored: Any = value
        if value and self.value_class:
            stored = {name: getattr(value, name) for name in self.fields}
        return {join_key(self.kind, *ids): stored}
