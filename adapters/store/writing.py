"""Making the writes that the queue's rules ask for."""

from threadwise.adapters.store import locks, queue, timers, transcripts
from threadwise.adapters.store.database import Transaction
from threadwise.domain.jobs import sequels
from threadwise.domain.jobs.writes import (
    CancelTurn,
    CloseQuestion,
    DelayTimer,
    EndTimer,
    GatherTurn,
    NewJob,
    Remark,
    StopTurn,
    Write,
)
from threadwise.domain.routing.effects import Amend, Note, Observe, Retract

_FIRED_AT_ONCE = 50


def write(tx: Transaction, account: str, message_seq: int, what: Write) -> None:  # noqa: C901
    match what:
        case NewJob():
            queue.add(tx, account, what, message_seq if what.message_id else None)
        case StopTurn(job_id):
            queue.request_stop(tx, account, job_id)
        case CancelTurn(job_id):
            queue.end(tx, job_id, "cancelled")
        case GatherTurn(job_id, into):
            queue.gather(tx, job_id, into)
        case Remark(job_id, error):
            queue.remark(tx, job_id, error)
        case CloseQuestion():
            timers.close(tx, what)
        case EndTimer():
            timers.end(tx, what)
        case DelayTimer(timer_id, until):
            tx.write("UPDATE timers SET due_at = ? WHERE id = ?", until, timer_id)
        case Observe():
            transcripts.observe(tx, account, message_seq, what)
        case Note():
            transcripts.leave_note(tx, account, message_seq, what)
        case Amend():
            transcripts.amend(tx, account, what)
            queue.amend(tx, account, what)
        case Retract(message_id=message_id):
            queue.retract(tx, account, message_id)
            transcripts.retract(tx, account, message_id)


def fire_timers(tx: Transaction, account: str) -> float | None:
    """Returns the seconds until the next is due."""
    first = """SELECT id, due_at, message_seq FROM timers WHERE account = ? AND fired_at IS NULL
               ORDER BY due_at LIMIT ?"""
    rows, lanes = tx.rows(first, account, _FIRED_AT_ONCE), queue.StoredQueue(tx, account)
    if not rows or rows[0][1] > tx.now:
        return rows[0][1] - tx.now if rows else None
    locks.account(tx, account)
    for timer_id, due_at, message_seq in rows:
        if due_at <= tx.now and (timer := lanes.timer(timer_id)):
            for each in sequels.fire(timer, tx.now, lanes):
                write(tx, account, message_seq, each)
    return 0
