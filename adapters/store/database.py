"""What the store's SQL needs from a database. Transactions run one at a time, in every process."""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol, TypeVar

from attrs import define

from threadwise.domain.pacing import backoff_seconds
from threadwise.ports.clock import Clock
from threadwise.ports.store import StoreError

logger = logging.getLogger(__name__)

T = TypeVar("T")


@define
class Transaction:
    """SQL with `?` placeholders. `now` is the time at which the transaction began."""

    execute: Callable[[str, tuple[Any, ...]], Any]
    now: float
    has_news: bool = False
    """Every gateway should look for work once this has committed."""

    def run(self, sql: str, *parameters: Any) -> int:
        """Returns the number of rows changed."""
        return int(self.execute(sql, parameters).rowcount)

    def rows(self, sql: str, *parameters: Any) -> list[Any]:
        return list(self.execute(sql, parameters).fetchall())

    def value(self, sql: str, *parameters: Any) -> Any:
        """The first column of the first row, or None."""
        rows = self.rows(sql, *parameters)
        return rows[0][0] if rows else None


class Database(Protocol):
    @property
    def is_shared(self) -> bool:
        """Whether several gateways may use it at once."""

    @property
    def outage(self) -> str | None:
        """Why transactions are waiting, if they are."""

    async def open(self) -> None:
        """Connect and migrate."""

    async def transact(self, work: Callable[[Transaction], T]) -> T:
        """Run `work` as one transaction, which is durable once this returns. It may run twice."""

    async def read(self, work: Callable[[Transaction], T]) -> T:
        """Run `work` on a snapshot. However long it takes, it holds up no other connection."""

    async def has_gateway(self) -> bool:
        """For a visitor: False if it is certain that no gateway is running."""

    async def scrub(self) -> bool:
        """Remove what copies of deleted rows can be removed. False if some may be left."""

    async def changed(self) -> None:
        """Wait until another process may have left work."""

    async def close(self) -> None: ...


class Outage(Exception):
    """The database cannot be used just now."""


class NoState(StoreError):
    """A visitor found that no gateway has run here."""


class OlderState(StoreError):
    """A visitor found state that only a gateway may upgrade."""


class StoreThread:
    """Runs whole transactions off the event loop, so that a commit never stalls it."""

    def __init__(self, clock: Clock, *, patient: bool) -> None:
        self._clock = clock
        self._patient = patient
        self.outage: str | None = None
        self._executor = ThreadPoolExecutor(1, "threadwise-store")

    def run(self, work: Callable[[], T]) -> asyncio.Future[T]:
        return asyncio.get_running_loop().run_in_executor(self._executor, work)

    async def run_patiently(self, work: Callable[[], T]) -> T:
        """A gateway waits an outage out: nothing goes on until it can be recorded."""
        failures = 0
        try:
            while True:
                try:
                    return await self.run(work)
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
        await self._clock.sleep(backoff_seconds(failures, longest=4))

    def end(self) -> None:
        self._executor.shutdown()


def placeholders(count: int) -> str:
    return ", ".join("?" * count)
