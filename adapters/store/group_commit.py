"""Work that arrives together, or during a commit, shares the next transaction and its one flush."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Collection
from functools import partial
from typing import Any

from threadwise.adapters.store.database import Mode, Outage, Stalled, T, Transaction
from threadwise.adapters.store.thread import StoreThread
from threadwise.domain.jobs import backoff
from threadwise.ports.clock import Clock
from threadwise.ports.store import StoreError

logger = logging.getLogger(__name__)

Work = Callable[[Transaction], Any]

LINGER_SECONDS = 0.1


class GroupCommit:
    def __init__(
        self, transact: Callable[[Work, Collection[Mode]], Any], clock: Clock, *, patient: bool
    ) -> None:
        self._transact = transact
        self._clock = clock
        self._patient = patient
        self.outage: str | None = None
        self._held_up: set[object] = set()
        self._thread = StoreThread()
        self._waiting: dict[asyncio.Future[Any], tuple[Work, Mode]] = {}
        self._is_urgent = False
        self._linger: asyncio.TimerHandle | None = None
        self._committing: asyncio.Task[None] | None = None

    @property
    def has_waiting_work(self) -> bool:
        return bool(self._waiting)

    def run(self, call: Callable[[], T]) -> asyncio.Future[T]:
        return self._thread.run(call)

    async def run_patiently(self, call: Callable[[], T]) -> T:
        return await self._patiently(partial(self.run, call))

    async def transact(self, work: Callable[[Transaction], T], mode: Mode = "alone") -> T:
        return await self._patiently(partial(self._join_next_commit, work, mode))

    def end(self) -> None:
        self._thread.end()

    def _join_next_commit(self, work: Callable[[Transaction], T], mode: Mode) -> asyncio.Future[T]:
        loop = asyncio.get_running_loop()
        self._waiting[result := loop.create_future()] = (work, mode)
        if mode != "lazy":
            self._hurry()
        elif not (self._linger or self._is_urgent):
            self._linger = loop.call_later(LINGER_SECONDS, self._hurry)
        return result

    def _hurry(self) -> None:
        if self._linger:
            self._linger.cancel()
        self._is_urgent, self._linger = True, None
        if self._committing is None or self._committing.done():
            self._committing = asyncio.create_task(self._commit_what_waits())

    async def _commit_what_waits(self) -> None:
        while self._is_urgent:
            group, self._waiting, self._is_urgent = self._waiting, {}, False
            await self._commit(group)

    async def _commit(self, group: dict[asyncio.Future[Any], tuple[Work, Mode]]) -> None:
        group = {result: each for result, each in group.items() if not result.cancelled()}
        if not group:
            return
        works, modes = zip(*group.values(), strict=True)
        try:
            values = await self.run(
                lambda: self._transact(lambda tx: [work(tx) for work in works], modes)
            )
        except Exception as error:
            for result, each in group.items():
                # One's fault must not be another's.
                if len(group) > 1 and not isinstance(error, Stalled):
                    await self._commit({result: each})
                elif not result.cancelled():
                    result.set_exception(error)
        else:
            for result, value in zip(group, values, strict=True):
                if not result.cancelled():
                    result.set_result(value)

    async def _patiently(self, attempt: Callable[[], Awaitable[T]]) -> T:
        """A gateway waits an outage out: nothing goes on until it can be recorded."""
        failures = 0
        try:
            while True:
                try:
                    return await attempt()
                except Outage as outage:
                    failures += 1
                    if failures > 1 and not self._patient:
                        raise StoreError(f"the store cannot be used: {outage}") from None
                    # The first is often just a connection that has gone stale.
                    if failures > 1 or (self._patient and isinstance(outage, Stalled)):
                        self._held_up.add(attempt)
                        self.outage = str(outage)
                        logger.error("the store cannot be used, so work waits: %s", outage)
                    if failures > 1:
                        await self._clock.sleep(backoff.STORE.after(failures - 1))
        finally:
            self._held_up.discard(attempt)
            if not self._held_up:
                self.outage = None
