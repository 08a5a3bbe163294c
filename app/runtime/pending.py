"""A job's changes on their way to the store.

Whatever is known is stored before the next request to a platform, and before any wait. Until then
changes gather, so that they cost one commit.
"""

import asyncio
from collections.abc import Awaitable, Callable

from threadwise.domain.delivery.steps import Step
from threadwise.domain.jobs.job import AnyChange
from threadwise.ports.store import Answered, Ended, Job, Stepped, Store, Unhurried


class PendingChanges:
    def __init__(self, job: Job, store: Store, lazy_store: Unhurried | None) -> None:
        self.job = job
        self.is_shared = store.is_shared
        self._store = store
        self._lazy_store = lazy_store
        self._noted: list[AnyChange] = []

    def note(self, change: AnyChange) -> None:
        self._noted.append(change)

    async def end(self, ended: Ended) -> None:
        """A receipt that would be found again needs no flush. An answer always does."""
        is_receipt = bool(self._noted) and all(isinstance(each, Stepped) for each in self._noted)
        if is_receipt and ended.ending == "done" and self._lazy_store:
            await self._write(self._lazy_store.advance_lazily, ended)
        else:
            await self.commit(ended)

    async def commit(self, *last: AnyChange) -> Step | None:
        return await self._write(self._store.advance, *last)

    async def _write(
        self, advance: Callable[..., Awaitable[Step | None]], *last: AnyChange
    ) -> Step | None:
        noted, self._noted = self._noted, []
        try:
            return await advance(self.job, *noted, *last) if noted or last else None
        except asyncio.CancelledError:
            # A receipt that a shutdown dropped would double a mail. It goes with the job's release.
            self._noted = [change for change in noted if isinstance(change, Stepped)]
            raise
        except Exception:
            # Whatever could not be stored, a finished answer goes with the job's failure.
            is_other_to_blame = any(isinstance(change, Stepped) for change in (*noted, *last))
            self._noted = [c for c in noted if isinstance(c, Answered) and is_other_to_blame]
            raise
