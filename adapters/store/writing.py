"""Making the writes that the queue's rules ask for."""

from threadwise.adapters.store import (
    edits,
    locks,
    parts,
    questions,
    queue,
    timers,
    transcripts,
    unindexing,
)
from threadwise.adapters.store.database import Transaction
from threadwise.domain.jobs.lanes import turn_lane
from threadwise.domain.jobs.writes import (
    AddToHistory,
    Approve,
    CancelTurn,
    CloseQuestion,
    DelayTimer,
    EndTimer,
    Filed,
    GatherTurn,
    NewJob,
    NotePost,
    PutBackTurn,
    Remark,
    RestartExpiry,
    StopTurn,
    Wake,
    Write,
)
from threadwise.domain.routing.effects import Amend, Note, Observe, Retract


def write(tx: Transaction, account: str, message_seq: int | None, what: Write) -> None:  # noqa: C901
    match what:
        case NewJob():
            queue.add(tx, account, what, message_seq if what.message_id else None)
        case StopTurn(job_id, is_for_pause):
            queue.request_stop(tx, account, job_id, is_for_pause=is_for_pause)
        case PutBackTurn(job_id):
            queue.put_back(tx, account, job_id)
        case CancelTurn(job_id):
            queue.end(tx, job_id, "cancelled")
        case GatherTurn(job_id, into):
            parts.gather(tx, job_id, into)
        case Remark(job_id, error):
            queue.remark(tx, job_id, error)
            unindexing.jobs(tx, "id = ?", job_id)
        case Approve(job_id, lane):
            queue.approve(tx, account, job_id, lane)
        case Wake(session):
            queue.wake(tx, account, session)
            timers.wake(tx, session)
            transcripts.renew_untold(tx, session)
        case NotePost():
            questions.note_sent_by_hand(tx, what)
        case AddToHistory(session, entry):
            locks.lane(tx, account, turn_lane(session))  # its turns write the history too
            transcripts.append(tx, account, session, [entry])
        case Filed(inner, other, record):
            write(tx, other or account, record or message_seq, inner)
        case CloseQuestion():
            questions.close(tx, what)
        case EndTimer():
            timers.end(tx, what)
        case DelayTimer(timer_id, until):
            tx.write("UPDATE timers SET due_at = ? WHERE id = ?", until, timer_id)
        case RestartExpiry(question_id):
            timers.restart_expiry(tx, question_id)
        case Observe():
            transcripts.observe(tx, account, message_seq or 0, what)
        case Note():
            transcripts.leave_note(tx, account, message_seq or 0, what)
        case Amend():
            transcripts.amend(tx, account, what)
            edits.amend(tx, account, what)
            unindexing.amend(tx, account, what)
        case Retract(message_id=message_id):
            unindexing.retract(tx, account, message_id)
            edits.retract(tx, account, message_id)
            transcripts.retract(tx, account, message_id)
