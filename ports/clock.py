"""Time."""

from contextlib import AbstractAsyncContextManager
from typing import Protocol


class Clock(Protocol):
    """The gateway's only source of time."""

    def now(self) -> float:
        """Seconds since the epoch."""

    async def sleep(self, seconds: float) -> None: ...

    def timeout(self, seconds: float | None) -> AbstractAsyncContextManager[object]:
        """Raise TimeoutError if the block takes longer. None waits for ever."""
