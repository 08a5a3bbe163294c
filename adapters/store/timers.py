"""Timers, which include the expiry of each open question. They are under the account's lock."""

import logging
from typing import Any

from threadwise.adapters.store import questions
from threadwise.adapters.store.codec import dump, load_if_whole
from threadwise.adapters.store.database import Transaction, placeholders
from threadwise.domain.jobs.job import Job, Timer
from threadwise.domain.jobs.pausing import UNTIL_RESUMED
from threadwise.domain.jobs.reads import StoredTimer
from threadwise.domain.jobs.writes import CloseQuestion, EndTimer
from threadwise.domain.routing.effects import Request

NEWS = ""
"""No claim takes it back, since it is for the gateway that listens."""

logger = logging.getLogger(__name__)


def add(tx: Transaction, job: Job, timer: Timer, message_seq: int | None) -> None:
    request, due_at = timer.request, tx.now + timer.seconds
    origin = "(SELECT COALESCE(origin_seq, message_seq) FROM jobs WHERE id = ?)"
    tx.write(
        f"""INSERT INTO timers
            (id, account, session, due_at, message_seq, sender, address, request, origin_seq)
            VALUES ({placeholders(8)}, {origin}) ON CONFLICT DO NOTHING""",
        *(timer.id, job.account, job.session, due_at, message_seq, request.message.sender),
        *(dump(timer.address), dump(request), job.id),
    )
    if question := timer.question:
        questions.add(tx, job, timer, question, message_seq)


def unfired(tx: Transaction, where: str, *parameters: Any) -> list[StoredTimer]:
    """`where` is SQL of ours. One that cannot be read is deleted, or it would be due for ever."""
    found = []
    for timer_id, account, session, address, stored, record, origin, *post in tx.rows(
        f"""SELECT timers.id, timers.account, timers.session, address, request, timers.message_seq,
                   origin_seq, post_id, post_text, options
            FROM timers LEFT JOIN questions ON questions.id = timers.id
            WHERE fired_at IS NULL AND {where} ORDER BY due_at, timers.id""",
        *parameters,
    ):
        request, to = load_if_whole(stored, Request), load_if_whole(address, dict)
        if request is None or to is None:
            logger.error("the timer %s of %s cannot be read, and is dropped", timer_id, session)
            questions.close(tx, CloseQuestion(timer_id, "withdrawn", tx.now))
            end(tx, EndTimer(timer_id))
            continue
        found.append(
            StoredTimer(
                id=timer_id,
                account=account,
                session=session,
                address=to,
                request=request,
                record=record,
                origin=origin,
                post=questions.post(*post, is_review=bool(request.draft)) if post[0] else None,
            )
        )
    return found


def end(tx: Transaction, ended: EndTimer) -> None:
    if ended.has_fired:
        sql = "UPDATE timers SET fired_at = ?, request = NULL, address = '' WHERE id = ?"
        tx.write(sql, tx.now, ended.id)
    else:
        tx.write("DELETE FROM timers WHERE id = ?", ended.id)


def restart_expiry(tx: Transaction, question_id: str) -> None:
    sql = """UPDATE questions SET expires_at = expires_at - created_at + ?
             WHERE id = ? AND closing IS NULL RETURNING expires_at"""
    for (expires_at,) in tx.rows(sql, tx.now, question_id):
        tx.write("UPDATE timers SET due_at = ? WHERE id = ?", expires_at, question_id)
        tx.announce(NEWS)


def wake(tx: Transaction, session: str) -> None:
    tx.announce(NEWS)
    sql = "UPDATE timers SET due_at = ? WHERE session = ? AND due_at = ?"
    tx.write(sql, tx.now, session, UNTIL_RESUMED)
