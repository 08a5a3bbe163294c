"""Making jobs follow their message, when that is edited or deleted."""

from contextlib import suppress

from threadwise.adapters.store import locks, parts, queue
from threadwise.adapters.store.codec import UNDECODABLE, dump_with_files, load_with_files
from threadwise.adapters.store.database import Transaction
from threadwise.domain.jobs.edits import Drop, JobOfMessage, Mark, as_edited, on_retraction
from threadwise.domain.routing.effects import Amend, Request


def amend(tx: Transaction, account: str, edit: Amend) -> None:
    its = "account = ? AND message_id = ? AND request IS NOT NULL"
    locks.lanes_of(tx, its, account, edit.message_id)
    sql = f"SELECT id, request FROM jobs WHERE {its} {locks.for_update(tx)}"
    for job_id, stored in tx.rows(sql, account, edit.message_id):
        with suppress(*UNDECODABLE):
            request = as_edited(load_with_files(tx, job_id, stored, Request), edit)
            sql = "UPDATE jobs SET request = ? WHERE id = ?"
            tx.write(sql, dump_with_files(tx, job_id, request), job_id)


def retract(tx: Transaction, account: str, message_id: str) -> None:
    for job in _jobs_of(tx, account, message_id):
        match on_retraction(job):
            case Mark():
                tx.write("UPDATE jobs SET is_retracted = 1 WHERE id = ?", job.id)
            case Drop(heir):
                if heir:
                    parts.pass_on(tx, job.id, heir)
                tx.write("UPDATE jobs SET is_retracted = 1, error = NULL WHERE id = ?", job.id)
                queue.end(tx, job.id, "cancelled")


def _jobs_of(tx: Transaction, account: str, message_id: str) -> list[JobOfMessage]:
    its = f"account = ? AND message_id = ? AND (kind = 'turn' OR {queue.OPEN})"
    locks.lanes_of(tx, its, account, message_id)
    return [
        JobOfMessage(
            id=job_id,
            kind=kind,
            caused_by=caused_by,
            state=state,
            is_tried=bool(fence),
            has_request=bool(has_request),
            has_answer=bool(has_answer),
            parts=parts.ids_of(tx, job_id),
        )
        for job_id, kind, caused_by, state, fence, has_request, has_answer in tx.rows(
            f"""SELECT id, kind, caused_by, state, fence, request IS NOT NULL, answer IS NOT NULL
                FROM jobs WHERE {its} {locks.for_update(tx)}""",
            *(account, message_id),
        )
    ]
