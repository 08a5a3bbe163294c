"""A job's changes on their way to the store.

Whatever is known is stored before the next request to a platform, and before any wait. Until then
changes gather, so that they cost one commit.
"""

import asyncio

from threadwise.domain.delivery.steps import Step
from threadwise.ports.store import Answered, Change, Job, Stepped, Store


class PendingChanges:
    def __init__(self, job: Job, store: Store) -> None:
        self.job = job
        self.is_shared = store.is_shared
        self._store = store
        self._noted: list[Change] = []

    def note(self, change: Change) -> None:
        self._noted.append(change)

    async def commit(self, *last: Change) -> Step | None:
        noted, self._noted = self._noted, []
        try:
            return await self._store.advance(self.job, *noted, *last) if noted or last else None
        except asyncio.CancelledError:
            # A receipt that a shutdown dropped would double a mail. It goes with the job's release.
            self._noted = [change for change in noted if isinstance(change, Stepped)]
            raise
        except Exception:
            # Whatever could not be stored, a finished answer goes with the job's failure.
            is_other_to_blame = any(isinstance(change, Stepped) for change in (*noted, *last))
            self._noted = [c for c in noted if isinstance(c, Answered) and is_other_to_blame]
            raise
