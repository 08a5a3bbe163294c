"""Questions, open and closed. They are under the account's lock."""

import json

from threadwise.adapters.store.codec import dump, load_if_whole
from threadwise.adapters.store.database import Transaction, placeholders
from threadwise.adapters.store.queue import OPEN
from threadwise.domain.conversation.turn import Choice
from threadwise.domain.delivery.steps import Delivered, Step
from threadwise.domain.inputs.text import encodable
from threadwise.domain.jobs.holding import Awaited
from threadwise.domain.jobs.job import Job, NewQuestion, Timer
from threadwise.domain.jobs.reads import QuestionPost
from threadwise.domain.jobs.writes import CloseQuestion
from threadwise.domain.routing.questions import ANY_THREAD


def add(
    tx: Transaction, job: Job, expiry: Timer, question: NewQuestion, message_seq: int | None
) -> None:
    tx.write(
        f"""INSERT INTO questions
            (id, account, session, channel, thread, options, who, created_at, expires_at,
             asked_by, message_seq, agent)
            VALUES ({placeholders(12)}) ON CONFLICT DO NOTHING""",
        *(expiry.id, job.account, job.session, question.channel, question.thread),
        *(dump(question.options), dump(question.who), tx.now, tx.now + expiry.seconds),
        *(expiry.request.message.sender, message_seq, expiry.request.agent),
    )


def close(tx: Transaction, closed: CloseQuestion) -> None:
    choice = closed.choice
    option = choice.option and encodable(choice.option)
    tx.write(
        """UPDATE questions
           SET closing = ?, closed_at = ?, chosen = ?, chosen_by = ?, chosen_by_name = ?
           WHERE id = ?""",
        *(closed.closing, closed.at, option, choice.by, choice.by_name, closed.id),
    )


def post(post_id: str, text: str, stored_options: str) -> QuestionPost:
    return QuestionPost(post_id, text, has_options=bool(load_if_whole(stored_options, list)))


def note_post(tx: Transaction, step: Step) -> tuple[CloseQuestion, QuestionPost] | None:
    """Returns the question's closing, if that came before its post's receipt."""
    post_id = step.outcome.message_id if isinstance(step.outcome, Delivered) else None
    for options, closing, at, option, by, by_name in tx.rows(
        """UPDATE questions
           SET asked_at = COALESCE(asked_at, ?), step_key = ?, post_id = ?, post_text = ?
           WHERE id = ? RETURNING options, closing, closed_at, chosen, chosen_by, chosen_by_name""",
        *(tx.now, step.key, post_id, step.part.text, step.job_id),
    ):
        if closing and post_id:
            choice = Choice(option=option, by=by, by_name=by_name)
            closed = CloseQuestion(step.job_id, closing, at, choice)
            return closed, post(post_id, step.part.text, options)
    return None


def open_questions(tx: Transaction, account: str, channel: str, thread: str, post: str) -> str:
    """As the JSON of the memory's entry. Beside open ones comes a closed one with that post."""
    select = """SELECT id, session, thread, options, who, asked_at,
                       CASE WHEN closing IS NULL THEN expires_at ELSE 0 END, step_key, post_id
                FROM questions WHERE account = ? AND channel = ? AND asked_at IS NOT NULL"""
    rows = tx.rows(
        f"""{select} AND closing IS NULL AND (? IN (thread, '{ANY_THREAD}') OR post_id = ?)
            ORDER BY asked_at, id""",
        *(account, channel, thread, post),
    )
    if rows and post:
        sql = f"{select} AND closing IS NOT NULL AND post_id = ?"
        rows = [*rows, *tx.rows(sql, account, channel, post)]
    return dump(
        [
            {
                **{"id": id_, "session": session, "thread": where, "asked_at": asked_at},
                **{"options": json.loads(options), "who": json.loads(who), "expires_at": until},
                "posts": list(filter(None, posts)),
            }
            for id_, session, where, options, who, asked_at, until, *posts in rows
        ]
    )


def awaited(tx: Transaction, agent: str) -> Awaited:
    rows = tx.rows(
        f"""SELECT 'question', id, account FROM questions WHERE closing IS NULL AND agent = ?
            UNION ALL SELECT caused_by, id, session FROM jobs
            WHERE {OPEN} AND answer IS NULL AND agent = ? AND (fence > 0 OR caused_by != 'message')""",
        *(agent, agent),
    )
    return Awaited(
        questions={id_: account for what, id_, account in rows if what == "question"},
        turns={id_ for what, id_, _ in rows if what != "question"},
        choosing={session for what, _, session in rows if what in ("choice", "expiry")},
    )
