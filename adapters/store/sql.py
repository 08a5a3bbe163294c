"""The store port over SQL. See ADR/0003-store.md."""

import json
from collections.abc import Callable, Collection, Sequence
from typing import Any

from threadwise.adapters.store import intake, outbox, queue, transcripts
from threadwise.adapters.store.codec import dump, dump_with_files
from threadwise.adapters.store.database import Database, T, Transaction
from threadwise.adapters.store.memory import StoredMemory
from threadwise.domain.answer import Answer
from threadwise.domain.history import as_history
from threadwise.domain.routing import Destination, Json, Memory, Routed, Updates
from threadwise.domain.steps import Step
from threadwise.domain.turn import HistoryEntry
from threadwise.ports.store import Claims, Ending, Job


class SqlStore:
    def __init__(self, database: Database, *, history_length: int) -> None:
        self._database = database
        self._history_length = history_length

    async def open(self) -> None:
        await self._database.open()
        resume = f"UPDATE jobs SET state = 'ready' WHERE {queue.OPEN} AND state = 'running'"
        await self._transact(lambda tx: tx.run(resume))

    async def close(self) -> None:
        await self._database.close()

    async def load(self, account: str, key: str) -> Any:
        sql = "SELECT value FROM vault WHERE account = ? AND key = ?"
        return json.loads(await self._transact(lambda tx: tx.value(sql, account, key)) or "null")

    async def save(self, account: str, key: str, value: Any) -> None:
        sql = """INSERT INTO vault VALUES (?, ?, ?)
                 ON CONFLICT (account, key) DO UPDATE SET value = excluded.value"""
        await self._transact(lambda tx: tx.run(sql, account, key, dump(value)))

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
            tx.run(
                """INSERT INTO accounts VALUES (?, ?, ?) ON CONFLICT (name)
                   DO UPDATE SET cursor = excluded.cursor, heard_at = excluded.heard_at""",
                *(account, dump(cursor), tx.now),
            )
            recorded = [intake.record(tx, account, identity, route) for route in routes]
            return [routed for routed in recorded if routed]

        return await self._transact(work)

    async def enqueue(
        self, account: str, job_id: str, answer: Answer, resolve: Callable[[Memory], Destination]
    ) -> None:
        def work(tx: Transaction) -> None:
            if tx.value("SELECT 1 FROM jobs WHERE id = ?", job_id):
                return
            memory = StoredMemory(tx, account)
            to = resolve(memory)
            session = outbox.add(tx, account, job_id, answer, to)
            if session == to.session:
                memory.update(to.remember)
            if session:
                transcripts.append(tx, account, session, as_history(answer), self._history_length)

        await self._transact(work)

    async def claim(
        self, accounts: Collection[str], limit: int, *, closing: bool = False
    ) -> Claims:
        return await self._transact(lambda tx: queue.claim(tx, accounts, limit, closing=closing))

    async def save_answer(
        self, job: Job, answer: Answer, said: Sequence[HistoryEntry], error: str | None = None
    ) -> None:
        def work(tx: Transaction) -> None:
            message_seq = tx.value(
                "UPDATE jobs SET answer = ?, error = ? WHERE id = ? RETURNING message_seq",
                *(dump_with_files(tx, job.id, answer), error, job.id),
            )
            transcripts.settle_notes(tx, job.id, were_read=bool(said))
            if said and job.session:
                transcripts.append(tx, job.account, job.session, said, self._history_length)
                transcripts.mark_told(tx, job.account, job.session, message_seq)

        await self._leased(job, work)

    async def save_step(self, job: Job, decide: Callable[[Memory], tuple[Step, Updates]]) -> Step:
        def work(tx: Transaction) -> Step:
            memory = StoredMemory(tx, job.account)
            step, updates = decide(memory)
            memory.update(updates)
            tx.run(
                """INSERT INTO steps VALUES (?, ?, ?)
                   ON CONFLICT (job, number) DO UPDATE SET step = excluded.step""",
                *(job.id, step.number, dump_with_files(tx, job.id, step)),
            )
            return step

        return await self._leased(job, work)

    async def postpone(self, job: Job, seconds: float, *, pardon: bool = False) -> None:
        sql = """UPDATE jobs SET state = 'ready', due_at = ?,
                     strikes = strikes - CASE WHEN answer IS NULL THEN ? ELSE 0 END
                 WHERE id = ?"""
        await self._leased(job, lambda tx: tx.run(sql, tx.now + seconds, int(pardon), job.id))

    async def finish(self, job: Job, ending: Ending, error: str | None = None) -> None:
        await self._leased(job, lambda tx: queue.end(tx, job.id, ending, error))

    async def _transact(self, work: Callable[[Transaction], T]) -> T:
        return await self._database.transact(work)

    async def _leased(self, job: Job, work: Callable[[Transaction], T]) -> T:
        def fenced(tx: Transaction) -> T:
            queue.check_lease(tx, job)
            return work(tx)

        return await self._transact(fenced)
