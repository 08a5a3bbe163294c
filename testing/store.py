"""The real store, in memory."""

import asyncio
from collections.abc import Callable
from typing import Any

from threadwise.adapters.clock import SystemClock
from threadwise.adapters.store.database import Database, Mode, T, Transaction
from threadwise.adapters.store.sql import SqlStore
from threadwise.adapters.store.sqlite import SqliteMemory
from threadwise.domain.jobs.lanes import SCHEDULED
from threadwise.domain.routing.effects import Routed
from threadwise.ports.clock import Clock
from threadwise.ports.store import Claims, Job


class MemoryStore(SqlStore):
    """A store without a disk. It keeps its state from one `Gateway` to the next."""

    def __init__(self, clock: Clock | None = None, *, history_length: int = 100) -> None:
        super().__init__(SqliteMemory(clock or SystemClock()), history_length=history_length)


class WatchedDatabase(SqliteMemory):
    def waits_only_for_later(self) -> bool:
        """Whether all that is left are timers, questions and sends whose time has not come."""
        now = self._clock.now()
        rows = self._connection.execute(
            """SELECT due_at > ? FROM timers WHERE fired_at IS NULL
            UNION SELECT due_at > ? AND lane LIKE ? AND attempts = 0 AND state = 'ready'
            FROM jobs WHERE state IN ('queued', 'ready', 'running')""",
            (now, now, f"{SCHEDULED}%"),
        )
        return rows.fetchall() == [(True,)]


class Record:
    """What went through the store, over all runs."""

    def __init__(self) -> None:
        self.routed: dict[str, Routed] = {}
        self.jobs: dict[str, Job] = {}


class WatchedStore(SqlStore):
    """As one run of a sandbox's gateway sees it."""

    def __init__(self, database: Database, record: Record, *, history_length: int) -> None:
        super().__init__(database, history_length=history_length)
        self._record = record
        self._crashed = False

    def crash(self) -> None:
        """From now on nothing is stored, as if the process were gone."""
        self._crashed = True

    async def _transact(self, work: Callable[[Transaction], T], mode: Mode = "durable") -> T:
        if self._crashed:
            raise asyncio.CancelledError
        return await super()._transact(work, mode)

    async def _ingest(self, *arguments: Any) -> list[Routed]:
        stored = await super()._ingest(*arguments)
        self._record.routed |= {routed.id: routed for routed in stored}
        return stored

    async def claim_chosen(self, *arguments: Any, **options: Any) -> Claims:
        claims = await super().claim_chosen(*arguments, **options)
        self._record.jobs |= {job.id: job for job in claims.jobs}
        return claims
