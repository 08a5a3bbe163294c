"""Putting failed turns and sends back into the queue."""

from threadwise.adapters.store import progress, queue, reading, unindexing
from threadwise.adapters.store.codec import UNDECODABLE, load
from threadwise.adapters.store.database import Transaction, placeholders
from threadwise.adapters.store.records import rows
from threadwise.domain.audit.records import JobRecord
from threadwise.domain.conversation.answer import Answer
from threadwise.domain.delivery.reconcile import for_retry
from threadwise.domain.jobs.lanes import state_on_entering
from threadwise.ports.store import StoreError

_FAILED = "error IS NOT NULL AND state = 'failed'"
_KEPT = """id, kind, account, session, lane, message_id, message_seq, fence, attempts, address,
           request, is_retracted, caused_by, origin_seq, agent"""


def failed(tx: Transaction) -> list[JobRecord]:
    return rows.jobs(tx, f"{_FAILED} ORDER BY seq")


def put_back(tx: Transaction, job_id: str) -> bool:
    """It keeps its id, but is inserted anew: that puts it at the back of its lane."""
    jobs = rows.jobs(tx, "id = ?", job_id)
    if not any(job.can_be_retried for job in jobs):
        return False
    for lane, stored, *kept in tx.rows(
        f"DELETE FROM jobs WHERE id = ? AND {_FAILED} RETURNING lane, answer, {_KEPT}", job_id
    ):
        try:
            before = load(stored, Answer) if stored else None
            answer, steps = for_retry(before, queue.steps_of(tx, job_id))
        except UNDECODABLE:
            raise StoreError(f"the stored job {job_id} cannot be read") from None
        state = state_on_entering(lane, reading.StoredQueue(tx, jobs[0].account))
        values = (*kept, stored if answer else None, state, tx.now, tx.now)
        tx.run(
            f"""INSERT INTO jobs ({_KEPT}, answer, state, due_at, created_at)
                VALUES ({placeholders(len(values))})""",
            *values,
        )
        for step in steps:
            progress.save_step(tx, step)
        unindexing.jobs(tx, "folded_into = ?", job_id)
        tx.announce()
        return True
    return False
