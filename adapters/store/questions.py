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
from threadwise.domain.jobs.writes import CloseQuestion, NotePost
from threadwise.domain.routing.questions import ANY_THREAD


def add(
    tx: Transaction, job: Job, expiry: Timer, question: NewQuestion, message_seq: int | None
) -> None:
    request, account = expiry.request, question.account or job.account
    tx.write(
        f"""INSERT INTO questions
            (id, account, session, channel, thread, options, who, created_at, expires_at,
             asked_by, message_seq, agent, draft_id)
            VALUES ({placeholders(13)}) ON CONFLICT DO NOTHING""",
        *(expiry.id, account, job.session, question.channel, question.thread),
        *(dump(question.options), dump(question.who), tx.now, tx.now + expiry.seconds),
        *(request.message.sender, message_seq, request.agent),
        request.draft.job_id if request.draft else None,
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


def post(post_id: str, text: str, stored_options: str, *, is_review: bool) -> QuestionPost:
    return QuestionPost(post_id, text, bool(load_if_whole(stored_options, list)), is_review)


def note_post(tx: Transaction, step: Step) -> tuple[CloseQuestion, QuestionPost] | None:
    """Returns the question's closing, if that came before its post's receipt."""
    post_id = step.outcome.message_id if isinstance(step.outcome, Delivered) else None
    for options, draft_id, closing, at, option, by, by_name in tx.rows(
        """UPDATE questions
           SET asked_at = COALESCE(asked_at, ?), step_key = ?, post_id = ?, post_text = ?,
               thread = CASE thread WHEN '' THEN ? ELSE thread END
           WHERE id = ?
           RETURNING options, draft_id, closing, closed_at, chosen, chosen_by, chosen_by_name""",
        *(tx.now, step.key, post_id, step.part.text, step.under or "", step.job_id),
    ):
        if closing and post_id:
            choice = Choice(option=option, by=by, by_name=by_name)
            closed = CloseQuestion(step.job_id, closing, at, choice)
            return closed, post(post_id, step.part.text, options, is_review=bool(draft_id))
    return None


def note_sent_by_hand(tx: Transaction, sent: NotePost) -> None:
    sql = "UPDATE questions SET asked_at = created_at, post_id = ?, post_text = '' WHERE id = ?"
    tx.write(sql, sent.post_id, sent.question_id)


def open_questions(tx: Transaction, account: str, channel: str, thread: str, post: str) -> str:
    """As the JSON of the memory's entry. With the open ones come a closed one that has that post,
    and the reviews of that thread."""
    select = """SELECT id, session, thread, options, who, asked_at AS since,
                       CASE WHEN closing IS NULL THEN expires_at ELSE 0 END,
                       draft_id, step_key, post_id
                FROM questions WHERE account = ? AND channel = ? AND asked_at IS NOT NULL"""
    rows = tx.rows(
        f"""{select} AND closing IS NULL AND (? IN (thread, '{ANY_THREAD}') OR post_id = ?)
            UNION {select} AND draft_id IS NOT NULL AND thread IN (?, ?) AND thread != ''
            ORDER BY since, id""",
        *(account, channel, thread, post, account, channel, thread, post),
    )
    if rows and post:
        sql = f"{select} AND closing IS NOT NULL AND post_id = ?"
        rows = [*rows, *tx.rows(sql, account, channel, post)]
    return dump(
        [
            {
                **{"id": id_, "session": session, "thread": where, "asked_at": asked_at},
                **{"options": json.loads(options), "who": json.loads(who), "expires_at": until},
                **{"is_review": bool(draft_id), "posts": list(filter(None, posts))},
            }
            for id_, session, where, options, who, asked_at, until, draft_id, *posts in rows
        ]
    )


def awaited(tx: Transaction, agent: str) -> Awaited:
    rows = tx.rows(
        f"""SELECT 'question', id, account FROM questions
            WHERE closing IS NULL AND agent = ? AND draft_id IS NULL
            UNION ALL SELECT caused_by, id, session FROM jobs
            WHERE {OPEN} AND answer IS NULL AND agent = ? AND (fence > 0 OR caused_by != 'message')""",
        *(agent, agent),
    )
    return Awaited(
        questions={id_: account for what, id_, account in rows if what == "question"},
        turns={id_ for what, id_, _ in rows if what != "question"},
        choosing={session for what, _, session in rows if what in ("choice", "expiry")},
    )
