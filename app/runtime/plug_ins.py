"""Calling accounts and rules, which may be anyone's code."""

from collections.abc import Callable
from typing import Any, TypeGuard, TypeVar

from threadwise.domain.routing.memory import Memory

T = TypeVar("T")


def offers(account: object, protocol: Callable[..., T]) -> TypeGuard[T]:
    """From Python 3.12, `isinstance` misses the properties that a wrapper's `__getattr__` gives."""
    return all(hasattr(account, name) for name in vars(protocol) if not name.startswith("_"))


class _WatchedMemory:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self.failure: Exception | None = None

    def get(self, key: str, /) -> Any:
        try:
            return self._memory.get(key)
        except ValueError:  # an entry that does not decode would fail at every try
            raise
        except Exception as error:
            self.failure = error
            raise


def consult(rule: Callable[[Memory], T], memory: Memory) -> T | Exception:
    """The rule's result, or what it raised. A failure of the store is raised: that may pass."""
    watched = _WatchedMemory(memory)
    try:
        result: T | Exception = rule(watched)
    except Exception as error:
        result = error
    if watched.failure:
        raise watched.failure
    return result
