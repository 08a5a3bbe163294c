"""Work that arrives together, or during a commit, shares the next transaction and its one flush."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from threadwise.adapters.store.database import Outage, Stalled, T, Transaction
from threadwise.adapters.store.thread import StoreThread
from threadwise.domain.jobs import waiting
from threadwise.ports.clock import Clock
from threadwise.ports.store import StoreError

logger = logging.getLogger(__name__)

Work = Callable[[Transaction], Any]


class GroupCommit:
    def __init__(self, transact: Callable[[Work], Any], clock: Clock, *, patient: bool) -> None:
        self._transact = transact
        self._clock = clock
        self._patient = patient
        self.outage: str | None = None
        self._held_up: set[object] = set()
        self._thread = StoreThread()
        self._waiting: dict[asyncio.Future[Any], Work] = {}
        self._committing: asyncio.Task[None] | None = None

    def run(self, call: Callable[[], T]) -> asyncio.Future[T]:
        return self._thread.run(call)

    async def run_patiently(self, call: Callable[[], T]) -> T:
        return await self._patiently(partial(self.run, call))

    async def transact(self, work: Callable[[Transaction], T]) -> T:
        return await self._patiently(partial(self._join_next_commit, work))

    def end(self) -> None:
        self._thread.end()

    def _join_next_commit(self, work: Callable[[Transaction], T]) -> asyncio.Future[T]:
        result = asyncio.get_running_loop().create_future()
        self._waiting[result] = work
        if self._committing is None or self._committing.done():
            self._committing = asyncio.create_task(self._commit_what_waits())
        return result

    async def _commit_what_waits(self) -> None:
        while self._waiting:
            group, self._waiting = self._waiting, {}
            await self._commit(group)

    async def _commit(self, group: dict[asyncio.Future[Any], Work]) -> None:
        group = {result: work for result, work in group.items() if not result.cancelled()}
        if not group:
            return
        try:
            values = await self.run(
                lambda: self._transact(lambda tx: [work(tx) for work in group.values()])
            )
        except Exception as error:
            for result, work in group.items():
                # One's fault must not be another's.
                if len(group) > 1 and not isinstance(error, Stalled):
                    await self._commit({result: work})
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
                        await self._clock.sleep(waiting.STORE.after(failures - 1))
        finally:
            self._held_up.discard(attempt)
            if not self._held_up:
                self.outage = None
