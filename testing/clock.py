"""An event loop whose time jumps ahead whenever everything is waiting."""

import asyncio
import selectors
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from threadwise.adapters.clock import SystemClock

T = TypeVar("T")

START = 1_800_000_000.0
_PATIENCE_SECONDS = 400 * 24 * 3600


class VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self) -> None:
        self._time = self.horizon = 0.0
        self._is_done: Callable[[], bool] | None = None
        super().__init__(_Selector(self._idle))
        self._clock_resolution = 1e-6  # a float has no nanoseconds left after some months

    def time(self) -> float:
        return self._time

    def run_until_quiet(
        self, at_most_seconds: float, is_done: Callable[[], bool] | None = None
    ) -> None:
        """Run until nothing is left to happen, or the time is up. No time passes once `is_done`."""
        self.horizon, self._is_done = self._time + at_most_seconds, is_done
        try:
            self.run_forever()
        finally:
            self._is_done = None

    def run_for(self, seconds: float) -> None:
        self.run_until_quiet(seconds)
        self._time = self.horizon

    def run_in_executor(self, executor: Any, func: Callable[..., Any], *args: Any) -> Any:  # type: ignore[override]
        """At once: while a real thread worked, the loop would seem to have nothing left to do."""

        async def call() -> Any:
            return func(*args)

        return self.create_task(call())

    def _idle(self, next_timer_in: float | None) -> None:
        is_done = self._is_done and self._is_done()
        if is_done or next_timer_in is None or self._time + next_timer_in > self.horizon:
            self.stop()
        else:
            self._time += next_timer_in


class _Selector(selectors.SelectSelector):
    def __init__(self, on_idle: Callable[[float | None], None]) -> None:
        super().__init__()
        self._on_idle = on_idle

    def select(self, timeout: float | None = None) -> list[Any]:
        if timeout != 0:
            self._on_idle(timeout)
        return []


class FakeClock(SystemClock):
    """A clock that skips all waiting in what it runs, an agent's own `asyncio.sleep` included."""

    def __init__(self) -> None:
        self._loop = VirtualLoop()

    def now(self) -> float:
        """Seconds since the epoch, from a fixed start."""
        return START + self._loop.time()

    def run(self, coroutine: Coroutine[Any, Any, T]) -> T:
        """Like `asyncio.run`, once. It fails if that has not ended after 400 days on this clock."""
        self._loop.horizon = _PATIENCE_SECONDS
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            return runner.run(coroutine)
