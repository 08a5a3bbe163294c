"""The thread that talks to a database, so that a commit never stalls the event loop.

Work that arrives together, or during a commit, shares the next transaction and its one flush.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from threadwise.adapters.store.database import Outage, T, Transaction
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
        self._executor = ThreadPoolExecutor(1, "threadwise-store")
        self._waiting: dict[asyncio.Future[Any], Work] = {}
        self._committing: asyncio.Task[None] | None = None

    def run(self, call: Callable[[], T]) -> asyncio.Future[T]:
        return asyncio.get_running_loop().run_in_executor(self._executor, call)

    async def run_patiently(self, call: Callable[[], T]) -> T:
        return await self._patiently(partial(self.run, call))

    async def transact(self, work: Callable[[Transaction], T]) -> T:
        return await self._patiently(partial(self._join_next_commit, work))

    def end(self) -> None:
        self._executor.shutdown()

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
                if len(group) > 1:  # one's fault must not be another's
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
                    if failures > 1:  # the first is often just a connection that has gone stale
                        await self._wait_out(outage, failures - 1)
        finally:
            if failures:
                self.outage = None

    async def _wait_out(self, outage: Outage, failures: int) -> None:
        if not self._patient:
            raise StoreError(f"the store cannot be used: {outage}") from None
        self.outage = str(outage)
        logger.error("the store cannot be used, so work waits: %s", outage)
        await self._clock.sleep(waiting.STORE.after(failures))
