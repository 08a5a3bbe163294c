"""The records port over SQL."""

from collections import Counter
from collections.abc import Callable, Coroutine, Sequence
from functools import partial
from typing import Any, Concatenate, ParamSpec

from attrs import evolve

from threadwise.adapters.store import unindexing
from threadwise.adapters.store.database import Database, T, Transaction
from threadwise.adapters.store.records import (
    conversations,
    drafts,
    erasable,
    erase,
    index,
    pauses,
    retrying,
    rows,
    search,
    status,
)
from threadwise.domain.audit.drafts import Decision
from threadwise.domain.audit.records import AccountStatus, PauseChange
from threadwise.domain.audit.references import Reference
from threadwise.ports.store import Store

P = ParamSpec("P")

_ERASING_ROUNDS = 5  # someone who keeps writing must not keep the command running


def _reading(
    query: Callable[Concatenate[Transaction, P], T],
) -> Callable[Concatenate["SqlRecords", P], Coroutine[Any, Any, T]]:
    async def method(self: "SqlRecords", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._database.read(lambda tx: query(tx, *args, **kwargs))

    return method


class SqlRecords:
    troubles = _reading(status.troubles)
    failures = _reading(status.failures)
    delays = _reading(status.delays)
    find = _reading(search.find)
    job = _reading(rows.job_named)
    failed = _reading(retrying.failed)
    latest_sends = _reading(conversations.latest_sends)
    conversation = _reading(conversations.page_of)
    search_backlog = _reading(index.backlog)
    conversations = _reading(conversations.listing)
    traffic = _reading(rows.traffic)
    waiting_drafts = _reading(drafts.waiting)
    draft_file = _reading(drafts.file)
    paused = _reading(pauses.in_force)

    def __init__(self, database: Database) -> None:
        self._database = database
        self.has_gateway, self.scrub = database.has_gateway, database.scrub

    async def accounts(self, names: Sequence[str]) -> list[AccountStatus]:
        has_gateway = await self.has_gateway()
        states = await self._database.read(
            lambda tx: [status.account(tx, name, has_gateway=has_gateway) for name in names]
        )
        fault = await self._database.write_fault()
        return [evolve(state, listening_fault=fault or state.listening_fault) for state in states]

    async def advance_search(self) -> bool:
        return await self._database.transact(index.advance)

    async def retry(self, job_id: str) -> bool:
        return await self._database.transact(lambda tx: retrying.put_back(tx, job_id))

    async def decide(self, job_id: str, decision: Decision) -> bool:
        return await self._database.transact(lambda tx: drafts.decide(tx, job_id, decision))

    async def pause(self, session: str, note: str) -> PauseChange | None:
        return await self._database.transact(lambda tx: pauses.change(tx, session, note))

    async def resume(self, session: str) -> PauseChange | None:
        return await self._database.transact(lambda tx: pauses.change(tx, session, None))

    async def erase(
        self, session: str | None, person: Reference | None, dry_run: bool
    ) -> Counter[str]:
        """The search holds up nobody, so it is repeated for what gateways have written meanwhile."""
        read, erased = self._database.read, Counter[str]()
        subject = await read(lambda tx: erasable.subject(tx, session, person))
        for _ in range(_ERASING_ROUNDS):
            found = await read(partial(erasable.find, subject=subject))
            erased += found.counts
            if dry_run or not found:
                break
            await self._database.transact(partial(erase.erase, found))
            subject = found.subject
        while not dry_run and await self._database.transact(unindexing.compact):
            pass
        return erased

    def as_store(self, history_length: int) -> Store:
        from threadwise.adapters.store.sql import SqlStore  # most commands start without it

        return SqlStore(self._database, history_length=history_length)
