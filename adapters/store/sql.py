"""The store port over SQL. See ADR/0003-store.md."""

import asyncio
import json
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any, NoReturn
from uuid import uuid4

from threadwise.adapters.store import intake, progress, queue, retention, seats, transcripts
from threadwise.adapters.store.codec import dump
from threadwise.adapters.store.database import Database, T, Transaction
from threadwise.adapters.store.memory import StoredMemory
from threadwise.domain.conversation.answer import Answer
from threadwise.domain.conversation.history import as_history
from threadwise.domain.delivery.steps import Step
from threadwise.domain.inputs.wire import Json
from threadwise.domain.jobs.leases import lease_seconds
from threadwise.domain.jobs.queueing import plan_send
from threadwise.domain.jobs.sharing import Offer
from threadwise.domain.routing.effects import Routed
from threadwise.domain.routing.memory import Memory
from threadwise.domain.routing.targets import Destination
from threadwise.ports.store import (
    Change,
    Claimable,
    Claims,
    Ended,
    Job,
    LeaseLost,
    Postponed,
    Renewal,
)

_FOR_GOOD_SECONDS = 1e10


class SqlStore:
    def __init__(self, database: Database, *, history_length: int) -> None:
        self._database = database
        self._history_length = history_length
        self._worker = uuid4().hex
        self._on_news: Callable[[], None] = lambda: None
        self._is_seated: dict[str, bool] = {}
        self.is_shared = database.is_shared
        self._commit_seconds = 0.0

    @property
    def _lease_seconds(self) -> float:
        return lease_seconds(self._commit_seconds) if self.is_shared else _FOR_GOOD_SECONDS

    async def open(self) -> None:
        def take_over(tx: Transaction) -> None:
            queue.put_back_running(tx)
            seats.clear(tx)

        await self._database.open()
        self._is_seated.clear()
        if not self.is_shared:
            await self._transact(take_over)

    async def close(self) -> None:
        await self._database.close()

    async def watch(self, on_news: Callable[[], None]) -> NoReturn:
        self._on_news = on_news
        while True:
            await self._database.changed()
            on_news()

    async def take_seat(self, account: str) -> bool:
        take = seats.keep if self._is_seated.get(account) else seats.take
        self._is_seated[account] = await self._transact(
            lambda tx: take(tx, account, self._worker, self._lease_seconds)
        )
        return self._is_seated[account]

    async def leave_seats(self) -> None:
        self._is_seated.clear()
        await self._transact(lambda tx: seats.leave(tx, self._worker))

    async def report(self, account: str, problem: str) -> None:
        sql = "UPDATE accounts SET problem = ? WHERE name = ? AND holder = ?"
        await self._transact(lambda tx: tx.run(sql, problem, account, self._worker))

    async def load(self, account: str, key: str) -> Any:
        sql = "SELECT value FROM vault WHERE account = ? AND key = ?"
        return json.loads(await self._transact(lambda tx: tx.value(sql, account, key)) or "null")

    async def save(
        self, account: str, key: str, value: Any, *, expires: bool = False, seated: bool = False
    ) -> None:
        def work(tx: Transaction) -> None:
            if seated:
                seats.check(tx, account, self._worker)
            tx.run(
                """INSERT INTO vault VALUES (?, ?, ?, ?) ON CONFLICT (account, key)
                   DO UPDATE SET value = excluded.value, expires_from = excluded.expires_from""",
                *(account, key, dump(value), tx.now if expires else None),
            )

        await self._transact(work)

    async def cursor(self, account: str) -> Json | None:
        sql = "SELECT cursor FROM accounts WHERE name = ?"
        cursor = await self._transact(lambda tx: tx.value(sql, account))
        return json.loads(cursor) if cursor else None

    async def ingest(
        self,
        account: str,
        identity: str,
        routes: Sequence[Callable[[Memory], Routed]],
        cursor: Json,
    ) -> list[Routed]:
        def work(tx: Transaction) -> list[Routed]:
            seats.check(tx, account, self._worker)
            recorded = list(
                filter(None, [intake.record(tx, account, identity, route) for route in routes])
            )
            intake.save_cursor(tx, account, cursor, has_recorded=bool(recorded))
            return recorded

        if routes:
            self._on_news()  # ahead of time, so that the claim shares this commit
        return await self._transact(work)

    async def enqueue(
        self, account: str, job_id: str, answer: Answer, resolve: Callable[[Memory], Destination]
    ) -> None:
        def work(tx: Transaction) -> None:
            if tx.value("SELECT 1 FROM jobs WHERE id = ?", job_id):
                return
            memory = StoredMemory(tx, account)
            to = resolve(memory)
            send, earlier = plan_send(job_id, account, answer, to, tx.now, queue.StoredQueue(tx))
            queue.add(tx, account, send)
            if earlier:
                queue.rewrite(tx, earlier)
            session = (earlier or send).session
            if session == to.session:
                memory.update(to.remember)
            if session:
                transcripts.append(tx, account, session, as_history(answer), self._history_length)

        await self._transact(work)

    async def claim(
        self, accounts: Collection[str], limit: int, *, only: Claimable = "any"
    ) -> Claims:
        is_more_due = False

        def oldest(offers: Sequence[Offer]) -> list[str]:
            nonlocal is_more_due
            is_more_due = len(offers) > limit
            return [offer.id for offer in offers[:limit]]

        claims = await self.claim_chosen(accounts, limit, oldest, only=only)
        return Claims(claims.jobs, 0) if is_more_due else claims

    async def claim_chosen(
        self,
        accounts: Collection[str],
        limit: int,
        choose: Callable[[Sequence[Offer]], Collection[str]],
        *,
        only: Claimable,
    ) -> Claims:
        return await self._transact(
            lambda tx: queue.claim(tx, accounts, limit, choose, self._lease_seconds, only)
        )

    async def renew(self, jobs: Collection[Job]) -> dict[str, Renewal]:
        return await self._transact(
            lambda tx: {job.id: queue.renew(tx, job, self._lease_seconds) for job in jobs}
        )

    async def advance(self, job: Job, *changes: Change) -> Step | None:
        def work(tx: Transaction) -> Step | None:
            if queue.keep_lease(tx, job, self._lease_seconds):
                return progress.store(tx, job, changes, self._history_length)
            releases = any(isinstance(change, Postponed | Ended) for change in changes)
            if releases and queue.was_released(tx, job):
                return None
            raise LeaseLost(job.id)

        return await self._transact(work)

    async def expire(self, records_seconds: float, sessions_seconds: float) -> None:
        for sweep in retention.sweeps(records_seconds, sessions_seconds):
            page: retention.Key | None = sweep.first_page
            while page:
                page = await self._transact(partial(sweep.delete_page, page))

    async def _transact(self, work: Callable[[Transaction], T]) -> T:
        def in_transaction(tx: Transaction) -> tuple[T, Transaction]:
            if tx.follows_outage:
                queue.extend_leases(tx, self._lease_seconds)
            return work(tx), tx

        loop = asyncio.get_running_loop()
        began = loop.time()
        result, tx = await self._database.transact(in_transaction)
        self._commit_seconds = loop.time() - began
        if tx.has_news and not tx.news_is_claimed:
            self._on_news()
        return result
