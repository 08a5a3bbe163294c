"""Rows as records."""

import json
from collections.abc import Sequence
from typing import Any

from attrs import evolve, fields

from threadwise.adapters.store.codec import load_if_whole
from threadwise.adapters.store.database import Transaction, placeholders
from threadwise.adapters.store.records import pauses
from threadwise.domain.audit.records import (
    DraftRecord,
    JobRecord,
    MessageRecord,
    MessageTrace,
    QuestionRecord,
    TimerRecord,
)
from threadwise.domain.conversation.drafts import SEND
from threadwise.domain.conversation.history import with_file_names
from threadwise.domain.conversation.turn import Context, HistoryEntry
from threadwise.domain.delivery.steps import Step
from threadwise.domain.jobs import review
from threadwise.domain.routing.effects import Request
from threadwise.domain.routing.headings import Heading
from threadwise.domain.routing.verdict import Reason, Verdict

SENDS = "kind = 'send' AND folded_into IS NULL"
SHOWN = """reason NOT IN ('own_message', 'forgotten', 'edit', 'deletion')
    AND (verdict != 'ignore' OR facts NOT LIKE '%"edits":%')"""
"""The messages of a conversation. An edit or a deletion is only a mark on one."""
# A timer's note is filed under the message that led to it, with an empty id.
SAID_BY_SENDER = "role IN ('user', 'part') AND (message_id IS NULL OR message_id != '')"

_MESSAGE_COLUMNS = [field.name for field in fields(MessageRecord)]
_JOB_COLUMNS = [
    field.name for field in fields(JobRecord) if field.name not in ("steps", "question", "draft")
]
_QUESTION_COLUMNS = [field.name for field in fields(QuestionRecord)]


def messages(tx: Transaction, where: str, *parameters: Any) -> list[MessageRecord]:
    """`where` is SQL of ours, and may go on with an order and a limit."""
    rows = tx.rows(f"SELECT {', '.join(_MESSAGE_COLUMNS)} FROM messages WHERE {where}", *parameters)
    found = (dict(zip(_MESSAGE_COLUMNS, row, strict=True)) for row in rows)
    return [MessageRecord(**row | {"facts": json.loads(row["facts"])}) for row in found]


def headings(tx: Transaction, records: Sequence[MessageRecord]) -> dict[int, Heading]:
    seqs = [record.seq for record in records]
    sql = f"SELECT seq, heading, channel_name, opening FROM messages WHERE {among('seq', seqs)}"
    return {
        seq: evolve(
            load_if_whole(rest, Heading) or Heading(),
            channel_name=name or "",
            opening=opening or "",
        )
        for seq, rest, name, opening in tx.rows(sql, *seqs)
    }


def jobs(tx: Transaction, where: str, *parameters: Any) -> list[JobRecord]:
    rows = tx.rows(f"SELECT {', '.join(_JOB_COLUMNS)} FROM jobs WHERE {where}", *parameters)
    found = (dict(zip(_JOB_COLUMNS, row, strict=True)) for row in rows)
    return [
        JobRecord(
            **row,
            steps=_steps(tx, row["id"]),
            question=_question(tx, row["id"]),
            draft=_draft(tx, row["id"]),
        )
        for row in found
    ]


def _draft(tx: Transaction, job_id: str) -> DraftRecord | None:
    if (question := _question(tx, review.question_id(job_id))) is None:
        return None
    waited = (question.closed_at or tx.now) - question.created_at
    is_dropped = question.closing is not None and question.chosen != SEND
    return DraftRecord(
        question=question,
        waited_seconds=max(waited, 0),
        is_found_sent=is_dropped and _is_found_sent(tx, question.id),
    )


def _is_found_sent(tx: Transaction, question_id: str) -> bool:
    where = "reason = ? AND seq > (SELECT message_seq FROM questions WHERE id = ? AND channel = ?)"
    where += " AND session = (SELECT session FROM questions WHERE id = ?)"
    sent = messages(tx, where, Reason.DRAFT_SENT.value, question_id, review.FOLDER, question_id)
    return any(mail.facts.get("question") == question_id for mail in sent)


def _question(tx: Transaction, question_id: str) -> QuestionRecord | None:
    sql = f"SELECT {', '.join(_QUESTION_COLUMNS)} FROM questions WHERE id = ?"
    for values in tx.rows(sql, question_id):
        row = dict(zip(_QUESTION_COLUMNS, values, strict=True))
        lists: dict[str, Any] = {name: tuple(json.loads(row[name])) for name in ("options", "who")}
        return QuestionRecord(**row | lists)
    return None


def job_named(tx: Transaction, job_id: str) -> JobRecord | None:
    found = jobs(tx, "id = (SELECT COALESCE(folded_into, id) FROM jobs WHERE id = ?)", job_id)
    return found[0] if found else None


def traffic(tx: Transaction) -> dict[str, list[MessageRecord]]:
    names = tx.rows("SELECT name FROM accounts")
    return {name: messages(tx, "account = ? ORDER BY seq", name) for (name,) in names}


def _steps(tx: Transaction, job_id: str) -> tuple[Step, ...]:
    rows = tx.rows("SELECT step FROM steps WHERE job = ? ORDER BY number", job_id)
    return tuple(filter(None, (load_if_whole(step, Step) for (step,) in rows)))


def traces(tx: Transaction, records: Sequence[MessageRecord]) -> list[MessageTrace]:
    return [_trace(tx, record) for record in records]


def _trace(tx: Transaction, record: MessageRecord) -> MessageTrace:
    where = """id IN (SELECT CASE is_retracted WHEN 0 THEN COALESCE(folded_into, id) ELSE id END
                      FROM jobs WHERE account = ? AND message_id IN (?, ?) AND message_seq = ?)
               ORDER BY seq"""
    caused = tuple(jobs(tx, where, record.account, record.id, record.message_id, record.seq))
    question_id = record.facts.get("question")
    return MessageTrace(
        record,
        caused,
        text_of(tx, record),
        answers=_question(tx, question_id) if isinstance(question_id, str) else None,
        gathered_into=next((j.message_id for j in caused if j.message_seq != record.seq), None),
        timers=_timers(tx, record),
        pause=pauses.of(tx, record.account, record.session) if record.session else None,
    )


def _timers(tx: Transaction, record: MessageRecord) -> tuple[TimerRecord, ...]:
    sql = """SELECT due_at, request FROM timers
             WHERE session = ? AND message_seq = ? AND fired_at IS NULL ORDER BY due_at"""
    return tuple(
        TimerRecord(due_at, request.message.text)
        for due_at, stored in tx.rows(sql, record.session, record.seq)
        if (request := load_if_whole(stored, Request)) and request.trigger == "timer"
    )


def text_of(tx: Transaction, record: MessageRecord) -> str | None:
    """As long as a transcript or an unfinished turn holds it."""
    if record.verdict == Verdict.OBSERVE:
        stored = tx.value("SELECT entry FROM observed WHERE seq = ?", record.seq)
        return line.text if (line := load_if_whole(stored, Context)) else None
    sql = f"SELECT entry FROM history WHERE session = ? AND message_seq = ? AND {SAID_BY_SENDER}"
    if entry := load_if_whole(tx.value(sql, record.session, record.seq), HistoryEntry):
        return entry.text
    stored = tx.value(
        """SELECT request FROM jobs
           WHERE account = ? AND message_id = ? AND message_seq = ? AND kind = 'turn'
             AND caused_by IN ('message', 'choice')""",
        *(record.account, record.message_id, record.seq),
    )
    if request := load_if_whole(stored, Request):
        return with_file_names(request.message.text, request.message.files or request.remote_files)
    return None


def containing(text: str) -> str:
    """A pattern for `LIKE ? ESCAPE '!'`."""
    return "%" + text.replace("!", "!!").replace("%", "!%").replace("_", "!_") + "%"


def among(column: str, values: Sequence[object]) -> str:
    return f"{column} IN ({placeholders(len(values))})" if values else "1 = 0"
