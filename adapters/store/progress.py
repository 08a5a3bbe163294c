"""Storing what has become of a claimed job."""

from collections.abc import Sequence

from threadwise.adapters.store import queue, transcripts
from threadwise.adapters.store.codec import dump_with_files, load, load_with_files
from threadwise.adapters.store.database import Transaction
from threadwise.adapters.store.memory import StoredMemory
from threadwise.domain.delivery.reconcile import repeats
from threadwise.domain.delivery.steps import Step
from threadwise.ports.store import Answered, Change, Ended, Job, Postponed, Stepped


def store(tx: Transaction, job: Job, changes: Sequence[Change], history_length: int) -> Step | None:
    step = None
    for change in changes:
        match change:
            case Answered():
                _save_answer(tx, job, change, history_length)
            case Stepped():
                step = _decide_step(tx, job, change)
            case Postponed():
                queue.postpone(tx, job.id, change)
            case Ended():
                queue.end(tx, job.id, change.ending, change.error)
    return step


def _decide_step(tx: Transaction, job: Job, stepped: Stepped) -> Step:
    """Decided a second time, a step would meet its own updates in the memory, and come out wrong."""
    memory = StoredMemory(tx, job.account)
    step, updates = stepped.decide(memory)
    stored = tx.value("SELECT step FROM steps WHERE job = ? AND number = ?", job.id, step.number)
    if stored and repeats(step, load(stored, Step)):
        return load_with_files(tx, job.id, stored, Step)
    memory.update(updates)
    save_step(tx, step)
    return step


def _save_answer(tx: Transaction, job: Job, answered: Answered, history_length: int) -> None:
    message_seq = tx.value(
        """UPDATE jobs SET answer = ?, error = ?, fault = NULL
           WHERE id = ? AND answer IS NULL RETURNING message_seq""",
        *(dump_with_files(tx, job.id, answered.answer), answered.error, job.id),
    )
    if job.notes:
        transcripts.settle_notes(tx, job.id, were_read=bool(answered.said))
    if answered.said and job.session and job.request and message_seq is not None:
        transcripts.append(
            *(tx, job.account, job.session, answered.said, history_length),
            asked_by=job.request.message.sender,
            message_seq=message_seq,
        )
        transcripts.mark_told(tx, job.account, job.session, message_seq)


def save_step(tx: Transaction, step: Step) -> None:
    tx.run(
        """INSERT INTO steps VALUES (?, ?, ?)
           ON CONFLICT (job, number) DO UPDATE SET step = excluded.step""",
        *(step.job_id, step.number, dump_with_files(tx, step.job_id, step)),
    )
