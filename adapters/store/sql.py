"""The store port over SQL. See ADR/0003-store.md."""

import asyncio
import json
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any, NoReturn
from uuid import uuid4

from threadwise.adapters.store import (
    claims,
    firing,
    intake,
    locks,
    memory,
    progress,
    questions,
    queue,
    reading,
    retention,
    seats,
    transcripts,
    unindexing,
)
from threadwise.adapters.store.codec import dump
from threadwise.adapters.store.database import Database, Mode, T, Transaction
from threadwise.adapters.store.timers import NEWS as TIMER_NEWS
from threadwise.domain.conversation.answer import Answer
from threadwise.domain.conversation.history import as_history
from threadwise.domain.delivery.steps import Step
from threadwise.domain.inputs.wire import Json
from threadwise.domain.jobs.holding import Awaited
from threadwise.domain.jobs.job import AnyChange, Held
from threadwise.domain.jobs.lanes import turn_lane
from threadwise.domain.jobs.leases import lease_seconds
from threadwise.domain.jobs.queueing import plan_send
from threadwise.domain.jobs.sharing import Offer
from threadwise.domain.jobs.writes import NewJob
from threadwise.domain.routing.effects import Routed
from threadwise.domain.routing.memory import Memory
from threadwise.domain.routing.targets import Destination
from threadwise.ports.store import Change, Claimable, Claims, Ended, Job, Postponed, Renewal

_FOR_GOOD_SECONDS = 1e10


class SqlStore:
    def __init__(self, database: Database, *, history_length: int) -> None:
        self._database = database
        self.history_length = history_length
        self._worker = uuid4().hex
        self._on_news: Callable[[], None] = lambda: None
        self._is_seated: dict[str, bool] = {}
        self.is_shared = database.is_shared
        self._commit_seconds = 0.0
        self._timer_watchers: dict[str, Callable[[], None]] = {}
        self._on_others: Callable[[], None] = lambda: None
        self._steps_use_memory: set[str] = set()
        """Accounts whose lock is therefore taken first, as the order of locks asks."""
        self._is_followed: dict[str, bool] = {}
        """By session, for those with a job at work here: whether another is known to wait."""

    @property
    def _lease_seconds(self) -> float:
        return lease_seconds(self._commit_seconds) if self.is_shared else _FOR_GOOD_SECONDS

    async def open(self) -> None:
        def take_over(tx: Transaction) -> None:
            claims.put_back_running(tx)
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
            self._on_others()
            self._look_at_timers()

    def watch_timers(self, account: str, on_change: Callable[[], None]) -> None:
        self._timer_watchers[account] = on_change

    def watch_others(self, on_change: Callable[[], None]) -> None:
        self._on_others = on_change

    async def fire_timers(self, account: str) -> float | None:
        return await self._transact(lambda tx: firing.fire_timers(tx, account))

    async def awaited(self, agent: str) -> Awaited:
        return await self._database.read(lambda tx: questions.awaited(tx, agent))

    async def lapse(self, account: str, question_id: str) -> None:
        await self._transact(lambda tx: firing.lapse(tx, account, question_id))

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
        sql = "UPDATE accounts SET problem = ? WHERE name = ? AND seated = ?"
        await self._transact(lambda tx: tx.write(sql, problem, account, self._worker))

    async def load(self, account: str, key: str) -> Any:
        sql = "SELECT value FROM vault WHERE account = ? AND key = ?"
        return json.loads(await self._transact(lambda tx: tx.value(sql, account, key)) or "null")

    async def save(
        self, account: str, key: str, value: Any, *, expires: bool = False, seated: bool = False
    ) -> None:
        def work(tx: Transaction) -> None:
            if seated:
                seats.ask_for_check(tx, account, self._worker)()
            tx.write(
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
        if routes:
            self._on_news()  # ahead of time, so that the claim rides in this commit
        return await self._ingest(account, identity, routes, cursor, "durable")

    async def ingest_lazily(
        self,
        account: str,
        identity: str,
        routes: Sequence[Callable[[Memory], Routed]],
        cursor: Json,
    ) -> list[Routed]:
        return await self._ingest(account, identity, routes, cursor, "unflushed")

    async def _ingest(
        self,
        account: str,
        identity: str,
        routes: Sequence[Callable[[Memory], Routed]],
        cursor: Json,
        mode: Mode,
    ) -> list[Routed]:
        def work(tx: Transaction) -> tuple[list[Routed], list[NewJob]]:
            locks.account(tx, account)
            check_seat = seats.ask_for_check(tx, account, self._worker) if self.is_shared else None
            recorded, jobs = intake.record(tx, account, identity, routes)
            intake.save_cursor(tx, account, cursor, has_recorded=bool(recorded))
            if check_seat:
                check_seat()
            return recorded, jobs

        recorded, jobs = await self._transact(work, mode)
        for job in jobs:
            if job.state == "queued" and self._is_followed.get(job.session or "") is False:
                self._is_followed[job.session or ""] = True
                self._on_news()  # the receipt that it waits for may be lingering already
        return recorded

    async def recall(self, account: str, key: str) -> Any:
        stored = await self._database.read(lambda tx: memory.read(tx, account, key))
        return json.loads(stored or "null")

    async def enqueue(
        self, account: str, job_id: str, answer: Answer, resolve: Callable[[Memory], Destination]
    ) -> None:
        def work(tx: Transaction) -> None:
            locks.account(tx, account)
            if tx.value("SELECT 1 FROM jobs WHERE id = ?", job_id):
                return
            remembered = memory.StoredMemory(tx, account)
            to = resolve(remembered)
            send, earlier = plan_send(
                job_id, account, answer, to, tx.now, reading.StoredQueue(tx, account)
            )
            queue.add(tx, account, send)
            if earlier:
                queue.rewrite(tx, earlier)
            session = (earlier or send).session
            if session == to.session:
                remembered.update(to.remember)
                remembered.save()
            if session and to.at is None:
                locks.lane(tx, account, turn_lane(session))  # its turns write the history too
                transcripts.append(tx, account, session, as_history(answer))
                transcripts.trim(tx, session, self.history_length)

        await self._transact(work)

    async def claim(
        self, accounts: Collection[str], limit: int, *, only: Claimable = "any"
    ) -> Claims:
        is_more_due = False

        def oldest(offers: Sequence[Offer]) -> list[str]:
            nonlocal is_more_due
            is_more_due = len(offers) > limit
            return [offer.id for offer in offers[:limit]]

        found = await self.claim_chosen(accounts, limit, oldest, only=only)
        return Claims(found.jobs, 0) if is_more_due else found

    async def claim_chosen(
        self,
        accounts: Collection[str],
        limit: int,
        choose: Callable[[Sequence[Offer]], Collection[str]],
        *,
        only: Claimable,
    ) -> Claims:
        return await self._transact(
            lambda tx: claims.claim(tx, accounts, limit, choose, self._lease_seconds, only),
            "riding",
        )

    async def renew(self, jobs: Collection[Job]) -> dict[str, Renewal]:
        return await self._transact(lambda tx: claims.renew(tx, list(jobs), self._lease_seconds))

    async def advance(self, job: Job, *changes: Change) -> Step | None:
        return await self._advance(job, changes, "durable")

    async def advance_lazily(self, job: Job, *changes: Change) -> None:
        if self._is_followed.get(job.session or ""):
            self._on_news()  # ahead of time, so that the next job's claim rides in this commit
        await self._advance(job, changes, "lazy")

    async def _advance(self, job: Job, changes: Sequence[AnyChange], mode: Mode) -> Step | None:
        def work(tx: Transaction, *, locks_account: bool) -> progress.Progress:
            advance = progress.Advance(tx, job, self._lease_seconds, self.history_length)
            return advance.store(changes, locks_account=locks_account)

        session, uses_memory = job.session or "", job.account in self._steps_use_memory
        try:
            made = await self._transact(partial(work, locks_account=uses_memory), mode)
        except locks.AccountNotLocked as needed:
            if needed.is_usual:
                self._steps_use_memory.add(job.account)
            made = await self._transact(partial(work, locks_account=True), mode)
        finally:
            self._is_followed.pop(session, None)
        if not any(isinstance(each, Postponed | Ended | Held) for each in changes):
            self._is_followed[session] = made.is_followed
        return made.step

    async def expire(self, records_seconds: float, sessions_seconds: float) -> None:
        for sweep in retention.sweeps(records_seconds, sessions_seconds):
            page: retention.Key | None = sweep.first_page
            while page:
                page = await self._transact(partial(sweep.delete_page, page))
        while await self._transact(unindexing.compact):
            pass

    async def _transact(self, work: Callable[[Transaction], T], mode: Mode = "durable") -> T:
        def in_transaction(tx: Transaction) -> tuple[T, Transaction]:
            # This locks rows, so it comes last. A claim needs it first, and waits for no lock.
            if tx.follows_outage and mode == "riding":
                claims.extend_leases(tx, self._lease_seconds)
            result = work(tx)
            if tx.follows_outage and mode != "riding":
                claims.extend_leases(tx, self._lease_seconds)
            return result, tx

        loop = asyncio.get_running_loop()
        began = loop.time()
        result, tx = await self._database.transact(in_transaction, mode)
        self._commit_seconds = loop.time() - began
        if tx.news and not tx.has_looked:
            self._on_news()
        if TIMER_NEWS in tx.news:
            self._look_at_timers()
        return result

    def _look_at_timers(self) -> None:
        for on_change in self._timer_watchers.values():
            on_change()
