"""Timers, and the questions whose expiry they are. Both are under the account's lock."""

import json
import logging
from typing import Any

from threadwise.adapters.store.codec import dump, load_if_whole
from threadwise.adapters.store.database import Transaction, placeholders
from threadwise.domain.conversation.answer import Revision
from threadwise.domain.conversation.turn import Choice
from threadwise.domain.delivery.steps import Delivered, Step
from threadwise.domain.inputs.text import encodable
from threadwise.domain.jobs.job import Job, Timer
from threadwise.domain.jobs.writes import CloseQuestion, EndTimer, Pending
from threadwise.domain.routing.effects import Request

logger = logging.getLogger(__name__)


def add(tx: Transaction, job: Job, timer: Timer, message_seq: int | None) -> None:
    request, due_at = timer.request, tx.now + timer.seconds
    tx.write(
        f"""INSERT INTO timers
            (id, account, session, due_at, message_seq, sender, channel, address, request)
            VALUES ({placeholders(9)}) ON CONFLICT DO NOTHING""",
        *(timer.id, job.account, job.session, due_at, message_seq, request.message.sender),
        *(request.conversation.id, dump(timer.address), dump(request)),
    )
    if question := timer.question:
        tx.write(
            f"""INSERT INTO questions
                (id, account, session, channel, thread, options, who, created_at, expires_at,
                 asked_by, message_seq)
                VALUES ({placeholders(11)}) ON CONFLICT DO NOTHING""",
            *(timer.id, job.account, job.session, question.channel, question.thread),
            *(dump(question.options), dump(question.who), tx.now, due_at),
            *(request.message.sender, message_seq),
        )


def pending(tx: Transaction, where: str, *parameters: Any) -> list[Pending]:
    """`where` is SQL of ours. One that cannot be read is deleted, or it would be due for ever."""
    found = []
    for timer_id, session, address, stored, post_id, post_text in tx.rows(
        f"""SELECT timers.id, timers.session, address, request, post_id, post_text
            FROM timers LEFT JOIN questions ON questions.id = timers.id
            WHERE fired_at IS NULL AND {where} ORDER BY due_at, timers.id""",
        *parameters,
    ):
        request, to = load_if_whole(stored, Request), load_if_whole(address, dict)
        if request is None or to is None:
            logger.error("the timer %s of %s cannot be read, and is dropped", timer_id, session)
            close(tx, CloseQuestion(timer_id, "withdrawn", tx.now))
            end(tx, EndTimer(timer_id))
            continue
        post = Revision(post_id, post_text) if post_id else None
        found.append(Pending(id=timer_id, session=session, address=to, request=request, post=post))
    return found


def end(tx: Transaction, ended: EndTimer) -> None:
    if ended.has_fired:
        sql = "UPDATE timers SET fired_at = ?, request = NULL, address = '' WHERE id = ?"
        tx.write(sql, tx.now, ended.id)
    else:
        tx.write("DELETE FROM timers WHERE id = ?", ended.id)


def close(tx: Transaction, closed: CloseQuestion) -> None:
    choice = closed.choice
    option = choice.option and encodable(choice.option)
    tx.write(
        """UPDATE questions
           SET closing = ?, closed_at = ?, chosen = ?, chosen_by = ?, chosen_by_name = ?
           WHERE id = ?""",
        *(closed.closing, closed.at, option, choice.by, choice.by_name, closed.id),
    )


def note_post(tx: Transaction, step: Step) -> tuple[CloseQuestion, Revision] | None:
    """Returns the question's closing, if that came before its post's receipt."""
    post_id = step.outcome.message_id if isinstance(step.outcome, Delivered) else None
    for closing, at, option, by, by_name in tx.rows(
        """UPDATE questions
           SET asked_at = COALESCE(asked_at, ?), step_key = ?, post_id = ?, post_text = ?
           WHERE id = ? RETURNING closing, closed_at, chosen, chosen_by, chosen_by_name""",
        *(tx.now, step.key, post_id, step.part.text, step.job_id),
    ):
        if closing and post_id:
            choice = Choice(option=option, by=by, by_name=by_name)
            return CloseQuestion(step.job_id, closing, at, choice), Revision(
                post_id, step.part.text
            )
    return None


def open_questions(tx: Transaction, account: str, channel: str, thread: str, post: str) -> str:
    """As the JSON of the memory's entry."""
    rows = tx.rows(
        """SELECT id, session, options, who, asked_at, expires_at, step_key, post_id FROM questions
           WHERE account = ? AND channel = ? AND closing IS NULL AND asked_at IS NOT NULL
             AND (thread = ? OR post_id = ?) ORDER BY asked_at, id""",
        *(account, channel, thread, post),
    )
    return dump(
        [
            {
                **{"id": id_, "session": session, "asked_at": asked_at, "expires_at": expires_at},
                **{"options": json.loads(options), "who": json.loads(who)},
                "posts": list(filter(None, posts)),
            }
            for id_, session, options, who, asked_at, expires_at, *posts in rows
        ]
    )
