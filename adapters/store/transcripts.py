"""What was said: each session's history, and what was overheard in channels.

Context is kept in rows of its own, so that a later edit or deletion can find it.
"""

import json
import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from math import inf
from typing import Any

from attrs import evolve

from threadwise.adapters.store import locks, memory, unindexing
from threadwise.adapters.store.codec import UNDECODABLE, dump, load_if_whole, parse_all, structure
from threadwise.adapters.store.database import Transaction, placeholders, value_rows
from threadwise.domain.conversation.history import MAX_OBSERVED_LINES
from threadwise.domain.conversation.turn import Context, HistoryEntry
from threadwise.domain.jobs.aftermath import Source
from threadwise.domain.routing.effects import Amend, Note, Observe, Request

logger = logging.getLogger(__name__)

# More than a turn gets, so that later chatter does not push out what a waiting turn is owed.
_KEPT_LINES = MAX_OBSERVED_LINES * 10
_ENTRIES = ("user", "assistant")
_TABLES_WITH_CONTEXT = ("observed", "history")


def ask_context(
    tx: Transaction, account: str, job_id: str, session: str, request: Request, message_seq: int
) -> Callable[[], dict[str, Any]]:
    """One query for all that a turn is told. What it returns gives those fields of the job."""
    heard_to = "SELECT overheard_to FROM sessions WHERE key = ?"
    scopes = placeholders(len(request.overhears)) or "NULL"
    is_news = request.trigger == "message" and not request.correction
    answer = tx.ask(
        f"""SELECT 'history', seq, role, entry FROM history WHERE session = ?
            UNION ALL SELECT 'session', 0, '', '' FROM sessions WHERE key = ?
            UNION ALL SELECT 'state', history_seq, '', value FROM states
                WHERE session = ? AND agent = ?
            UNION ALL SELECT 'timers', 0, '', '' FROM timers WHERE session = ? AND fired_at IS NULL
            UNION ALL SELECT 'paused', 0, '', '' FROM memory WHERE account = ? AND key = ?
            UNION ALL SELECT 'notes', seq, '', '' FROM notes WHERE scope = ?
            UNION ALL SELECT * FROM (
                SELECT 'observed', seq, '', entry FROM observed
                WHERE scope IN ({scopes}) AND seq > COALESCE(({heard_to}), 0) AND seq < ?
                ORDER BY seq DESC LIMIT ?) AS overheard""",
        *(session, session, session, request.agent, session),
        *(account, memory.pause_key(session), request.takes_notes_of, *request.overhears),
        *(session, message_seq if is_news else 2**62, MAX_OBSERVED_LINES),
    )

    def read() -> dict[str, Any]:
        parts, rows = defaultdict(list), sorted(answer())
        saved_at = next((seq for part, seq, *_ in rows if part == "state"), inf)
        for part, _, role, entry in rows:
            parts[part].append((role, entry))
        overheard = (load_if_whole(entry, Context) for _, entry in parts["observed"])
        return {
            "history": _history(parts["history"], session),
            "observed": tuple(filter(None, overheard)),
            "notes": _lend_notes(tx, request.takes_notes_of, job_id) if parts["notes"] else (),
            "state": next((_state(value, session) for _, value in parts["state"]), None),
            "missed": sum(seq > saved_at and role in _ENTRIES for _, seq, role, _ in rows),
            "is_paused": bool(parts["paused"]),
            "pending": len(parts["timers"]),
            "is_new_session": not parts["session"],
        }

    return read


def _state(stored: str, session: str) -> Any:
    try:
        return json.loads(stored)
    except ValueError:
        logger.warning("the state of %s cannot be read", session)
        return None


def save_state(tx: Transaction, account: str, session: str, agent: str, value: Any) -> None:
    tx.write("DELETE FROM states WHERE session = ? AND agent = ?", session, agent)
    if value is not None:
        latest = "(SELECT COALESCE(MAX(seq), 0) FROM history WHERE session = ?)"
        sql = f"INSERT INTO states VALUES (?, ?, ?, ?, {latest}, ?)"
        tx.write(sql, session, agent, account, tx.now, session, dump(value))


def _history(rows: Sequence[tuple[str, str]], session: str) -> tuple[HistoryEntry, ...]:
    kinds = [Context if role == "context" else HistoryEntry for role, _ in rows]
    lines: list[object]
    try:
        lines = list(map(structure, parse_all(entry for _, entry in rows), kinds))
    except UNDECODABLE:  # one damaged row must not end its session
        lines = [load_if_whole(entry, kind) for (_, entry), kind in zip(rows, kinds, strict=True)]
        logger.warning("%d rows of the history of %s cannot be read", lines.count(None), session)
    entries: list[HistoryEntry] = []
    context: list[Context] = []
    follows_part = False
    for (role, _), line in zip(rows, lines, strict=True):
        if isinstance(line, Context):
            context.append(line)
        elif isinstance(line, HistoryEntry):
            if follows_part and line.role == "user" and not context:
                entries[-1] = evolve(entries[-1], text=f"{entries[-1].text}\n{line.text}")
            else:
                entries.append(evolve(line, context=tuple(context)) if context else line)
            context, follows_part = [], role == "part"
    return tuple(entries)


def append(
    tx: Transaction,
    account: str,
    session: str,
    said: Sequence[HistoryEntry],
    *,
    asked_by: str | None = None,
    message_seq: int | None = None,
    sources: Sequence[Source] = (),
) -> None:
    """An answer is filed under whoever asked for it.

    Each of the user's `sources` gets a row, so that a deletion can find it.
    """
    # An overheard message may have been edited or deleted while the agent worked.
    sql = "SELECT entry FROM observed WHERE account = ? AND message_id = ?"
    ambient = [line for entry in said for line in entry.context if line.kind == "ambient"]
    current = {line.id: tx.ask(sql, account, line.id) for line in ambient}
    rows: list[tuple[object, ...]] = []
    for entry in said:
        for line in entry.context:
            texts = current[line.id]() if line.kind == "ambient" else [(dump(line),)]
            rows += [
                (message_seq, "context", line.id or None, line.sender, t) for (t,) in texts[:1]
            ]
        bare = evolve(entry, context=()) if entry.context else entry
        if entry.role != "user":
            rows.append((message_seq, entry.role, None, asked_by, dump(bare)))
            continue
        for number, source in enumerate(sources, 1):
            role = "user" if number == len(sources) else "part"
            own = bare if source.text is None else evolve(bare, text=source.text)
            rows.append((source.record, role, source.message_id, asked_by, dump(own)))
    if rows:
        tx.write(
            f"""INSERT INTO history
                    (account, session, written_at, message_seq, role, message_id, sender, entry)
                VALUES {value_rows(len(rows), 8)}""",
            *(value for row in rows for value in (account, session, tx.now, *row)),
        )


def trim(tx: Transaction, session: str, length: int) -> None:
    old = """session = ? AND seq <= (
                 SELECT seq FROM history WHERE session = ? AND role IN ('user', 'assistant')
                 ORDER BY seq DESC LIMIT 1 OFFSET ?)"""
    sql = f"DELETE FROM history WHERE {locks.unless_locked(tx, old, 'history')}"
    tx.write(sql, session, session, length)


def clear(tx: Transaction, session: str) -> None:
    tx.write("DELETE FROM history WHERE session = ?", session)
    tx.write("DELETE FROM states WHERE session = ?", session)
    unindexing.reset(tx, session)


def mark_told(tx: Transaction, account: str, session: str, message_seq: int) -> None:
    """The session needs nothing from before this message: not its thread, nor what was overheard."""
    tx.write(
        """INSERT INTO sessions VALUES (?, ?, ?, ?) ON CONFLICT (key) DO UPDATE
           SET updated_at = excluded.updated_at, overheard_to = CASE
               WHEN sessions.overheard_to < excluded.overheard_to THEN excluded.overheard_to
               ELSE sessions.overheard_to END""",
        *(session, account, message_seq, tx.now),
    )


def observe(tx: Transaction, account: str, message_seq: int, observed: Observe) -> None:
    line = observed.line
    tx.write(
        "INSERT INTO observed VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
        *(message_seq, account, observed.scope, line.id, line.sender, dump(line), tx.now),
    )
    tx.write(
        """DELETE FROM observed WHERE scope = ? AND seq <= (
               SELECT seq FROM observed WHERE scope = ? ORDER BY seq DESC LIMIT 1 OFFSET ?)""",
        *(observed.scope, observed.scope, _KEPT_LINES),
    )


def renew_untold(tx: Transaction, session: str) -> None:
    """What was said during a pause ages from its end, or it could expire before the next turn."""
    tx.write(
        """UPDATE observed SET written_at = ? WHERE scope = ?
           AND seq > COALESCE((SELECT overheard_to FROM sessions WHERE key = ?), 0)""",
        *(tx.now, session, session),
    )


def leave_note(tx: Transaction, account: str, message_seq: int, note: Note) -> None:
    if not note.text:
        tx.write("DELETE FROM notes WHERE scope = ? AND kind = ?", note.scope, note.kind)
        return
    tx.write(
        """INSERT INTO notes VALUES (?, ?, ?, ?, ?, NULL, ?) ON CONFLICT (scope, kind) DO UPDATE
           SET text = excluded.text, seq = excluded.seq, job = NULL, written_at = excluded.written_at""",
        *(note.scope, note.kind, account, note.text, message_seq, tx.now),
    )


def _lend_notes(tx: Transaction, scope: str | None, job_id: str) -> tuple[Context, ...]:
    """They are the job's until it has an answer, or ends without one."""
    free = locks.unless_locked(tx, "scope = ? AND (job IS NULL OR job = ?)", "notes", "scope, kind")
    sql = f"UPDATE notes SET job = ? WHERE {free} RETURNING seq, text"
    notes = tx.rows(sql, job_id, scope, job_id)
    return tuple(Context(kind="note", text=text) for _, text in sorted(notes))


def settle_notes(tx: Transaction, job_id: str, *, were_read: bool) -> None:
    tx.write(
        f"{'DELETE FROM notes' if were_read else 'UPDATE notes SET job = NULL'} WHERE job = ?",
        job_id,
    )


def amend(tx: Transaction, account: str, edit: Amend) -> None:
    for table in _TABLES_WITH_CONTEXT:
        for seq, entry in tx.rows(
            f"""SELECT seq, entry FROM {table} WHERE account = ? AND message_id = ? AND sender = ?
                {"AND role = 'context'" if table == "history" else ""}""",
            *(account, edit.message_id, edit.sender),
        ):
            if line := load_if_whole(entry, Context):
                amended = dump(evolve(line, text=edit.text))
                tx.write(f"UPDATE {table} SET entry = ? WHERE seq = ?", amended, seq)


def retract(tx: Transaction, account: str, message_id: str) -> None:
    # If it ends a burst, the part before it now does, or that would join the next entry.
    tx.write(
        """UPDATE history SET role = 'user' WHERE role = 'part' AND seq IN (
               SELECT (SELECT MAX(seq) FROM history AS earlier
                       WHERE earlier.session = own.session AND earlier.seq < own.seq)
               FROM history AS own WHERE account = ? AND message_id = ? AND role = 'user')""",
        *(account, message_id),
    )
    for table in _TABLES_WITH_CONTEXT:
        tx.write(f"DELETE FROM {table} WHERE account = ? AND message_id = ?", account, message_id)
    # Format 1 knew a user's entry only by its message's record.
    tx.write(
        """DELETE FROM history WHERE role = 'user' AND message_id IS NULL AND (session, message_seq) IN (
               SELECT session, seq FROM messages WHERE account = ? AND id = ?)""",
        *(account, message_id),
    )
