"""Making jobs follow their message, when that is edited or deleted."""

from contextlib import suppress

from threadwise.adapters.store import locks, parts, queue
from threadwise.adapters.store.codec import (
    UNDECODABLE,
    dump_with_files,
    load_if_whole,
    load_with_files,
)
from threadwise.adapters.store.database import Transaction
from threadwise.domain.jobs.edits import as_edited, on_retraction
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
    its = f"account = ? AND message_id = ? AND (kind = 'turn' OR {queue.OPEN})"
    locks.lanes_of(tx, its, account, message_id)
    for job_id, kind, state, fence, has_answer, stored, heir in tx.rows(
        f"""SELECT id, kind, state, fence, answer IS NOT NULL, request,
                   (SELECT MAX(seq) FROM jobs AS part
                    WHERE part.folded_into = jobs.id AND part.request IS NOT NULL)
            FROM jobs WHERE {its} {locks.for_update(tx)}""",
        *(account, message_id),
    ):
        request = load_if_whole(stored, Request)
        match on_retraction(
            kind, state, request, is_tried=bool(fence), has_answer=bool(has_answer)
        ):
            case "mark":
                tx.write("UPDATE jobs SET is_retracted = 1 WHERE id = ?", job_id)
            case "drop":
                if heir:
                    parts.pass_on(tx, job_id, heir)
                tx.write("UPDATE jobs SET is_retracted = 1, error = NULL WHERE id = ?", job_id)
                queue.end(tx, job_id, "cancelled")
