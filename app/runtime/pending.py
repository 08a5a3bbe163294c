"""A job's changes on their way to the store.

Whatever is known is stored before the next request to a platform, and before any wait. Until then
changes gather, so that they cost one commit.
"""

from threadwise.domain.delivery.steps import Step
from threadwise.ports.store import Change, Job, Store


class PendingChanges:
    def __init__(self, job: Job, store: Store) -> None:
        self.job = job
        self.is_shared = store.is_shared
        self._store = store
        self._noted: list[Change] = []

    def note(self, change: Change) -> None:
        self._noted.append(change)

    async def commit(self, *last: Change) -> Step | None:
        changes, self._noted = [*self._noted, *last], []
        return await self._store.advance(self.job, *changes) if changes else None
