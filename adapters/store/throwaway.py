"""The real store in memory, for a front end that has to know when the gateway is at work."""

import asyncio
from collections.abc import Callable

from threadwise.adapters.store.database import Mode, T, Transaction
from threadwise.adapters.store.queue import OPEN
from threadwise.adapters.store.records import pauses
from threadwise.adapters.store.sql import SqlStore
from threadwise.adapters.store.sqlite import SqliteMemory
from threadwise.domain.routing.pauses import Paused
from threadwise.ports.clock import Clock

_WAITS_FOR_RESUME = """kind = 'turn' AND state != 'running' AND is_stopped = 0 AND answer IS NULL"""


class ThrowawayStore(SqlStore):
    def __init__(self, clock: Clock, *, history_length: int) -> None:
        super().__init__(SqliteMemory(clock), history_length=history_length)
        self.is_busy = False
        """A job is open, or a timer is due. What waits for a resume does not count."""
        self.timers = 0
        """Those that have not fired, without questions."""
        self.paused: Paused | None = None
        self._changed = asyncio.Condition()

    async def wait_until(self, *, is_busy: bool) -> None:
        async with self._changed:
            await self._changed.wait_for(lambda: self.is_busy == is_busy)

    async def _transact(self, work: Callable[[Transaction], T], mode: Mode = "durable") -> T:
        def watched(tx: Transaction) -> T:
            result = work(tx)
            self.paused = next((each.paused for each in pauses.in_force(tx)), None)
            ((jobs, due, self.timers),) = tx.rows(
                f"""SELECT (SELECT COUNT(*) FROM jobs WHERE {OPEN}
                                AND NOT (? AND {_WAITS_FOR_RESUME})),
                           COUNT(CASE WHEN due_at <= ? THEN 1 END), COUNT(*) - COUNT(questions.id)
                    FROM timers LEFT JOIN questions USING (id) WHERE fired_at IS NULL""",
                *(bool(self.paused), tx.now),
            )
            self.is_busy = bool(jobs or due)
            return result

        result = await super()._transact(watched, mode)
        async with self._changed:
            self._changed.notify_all()
        return result
