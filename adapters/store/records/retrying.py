"""Putting failed turns and sends back into the queue."""

from threadwise.adapters.store import progress, queue
from threadwise.adapters.store.codec import load_without_files
from threadwise.adapters.store.database import Database, Transaction, placeholders
from threadwise.adapters.store.records import rows, search
from threadwise.domain.audit.records import JobRecord
from threadwise.domain.conversation.answer import Answer
from threadwise.domain.delivery.reconcile import for_retry

_RETRYABLE = "error IS NOT NULL AND state = 'failed' AND kind IN ('turn', 'send')"
_KEPT = """id, kind, account, session, lane, message_id, message_seq, fence, attempts, address,
           request"""


def failed(tx: Transaction) -> list[JobRecord]:
    return rows.jobs(tx, f"{_RETRYABLE} ORDER BY seq")


def named_by(tx: Transaction, reference: str) -> list[str]:
    """The ids of the failed jobs among what `why` would show of a message or a job."""
    found = search.message_or_job(tx, reference)
    jobs = [*(job for trace in found.traces for job in trace.jobs), *found.sends]
    return [job.id for job in jobs if job.can_be_retried]


async def retry(database: Database, job_id: str) -> bool:
    return await database.transact(lambda tx: _put_back(tx, job_id))


def _put_back(tx: Transaction, job_id: str) -> bool:
    """It keeps its id, but is inserted anew: that puts it at the back of its lane."""
    for lane, stored, *kept in tx.rows(
        f"DELETE FROM jobs WHERE id = ? AND {_RETRYABLE} RETURNING lane, answer, {_KEPT}", job_id
    ):
        before = load_without_files(stored, Answer) if stored else None
        answer, steps = for_retry(before, queue.steps_of(tx, job_id))
        state = "queued" if queue.is_busy(tx, lane) else "ready"
        values = (*kept, stored if answer else None, state, tx.now, tx.now)
        tx.run(
            f"""INSERT INTO jobs ({_KEPT}, answer, state, due_at, created_at)
                VALUES ({placeholders(len(values))})""",
            *values,
        )
        for step in steps:
            progress.save_step(tx, step)
        tx.announce()
        return True
    return False
