"""What was said: each session's history, and what was overheard in channels.

Context is kept in rows of its own, so that a later edit or deletion can find it.
"""

import logging
from collections.abc import Sequence

from attrs import evolve

from threadwise.adapters.store.codec import UNDECODABLE, dump, load_if_whole, parse_all, structure
from threadwise.adapters.store.database import Transaction, placeholders
from threadwise.domain.conversation.history import MAX_OBSERVED_LINES
from threadwise.domain.conversation.turn import Context, HistoryEntry
from threadwise.domain.routing.effects import Amend, Note, Observe

logger = logging.getLogger(__name__)

# More than a turn gets, so that later chatter does not push out what a waiting turn is owed.
_KEPT_LINES = MAX_OBSERVED_LINES * 10
_TABLES_WITH_CONTEXT = ("observed", "history")


def history(tx: Transaction, session: str) -> tuple[HistoryEntry, ...]:
    rows = tx.rows("SELECT role, entry FROM history WHERE session = ? ORDER BY seq", session)
    kinds = [Context if role == "context" else HistoryEntry for role, _ in rows]
    lines: list[object]
    try:
        lines = list(map(structure, parse_all(entry for _, entry in rows), kinds))
    except UNDECODABLE:  # one damaged row must not end its session
        lines = [load_if_whole(entry, kind) for (_, entry), kind in zip(rows, kinds, strict=True)]
        logger.warning("%d rows of the history of %s cannot be read", lines.count(None), session)
    entries = []
    context: list[Context] = []
    for line in lines:
        if isinstance(line, Context):
            context.append(line)
        elif isinstance(line, HistoryEntry):
            entries.append(evolve(line, context=tuple(context)) if context else line)
            context = []
    return tuple(entries)


def append(
    tx: Transaction,
    account: str,
    session: str,
    said: Sequence[HistoryEntry],
    length: int,
    *,
    asked_by: str | None = None,
    message_seq: int | None = None,
) -> None:
    """Add entries, and keep the last `length`. An answer is filed under whoever asked for it."""
    insert = """INSERT INTO history
                    (account, session, written_at, message_seq, role, message_id, sender, entry)
                VALUES (?, ?, ?, ?, ?, ?, ?, ?)"""
    where = (account, session, tx.now, message_seq)
    for entry in said:
        for line in entry.context:
            # An overheard message may have been edited or deleted while the agent worked.
            sql = "SELECT entry FROM observed WHERE account = ? AND message_id = ?"
            if current := tx.value(sql, account, line.id) if line.kind == "ambient" else dump(line):
                tx.run(insert, *where, "context", line.id or None, line.sender, current)
        tx.run(insert, *where, entry.role, None, asked_by, dump(evolve(entry, context=())))
    tx.run(
        """DELETE FROM history WHERE session = ? AND seq <= (
               SELECT seq FROM history WHERE session = ? AND role != 'context'
               ORDER BY seq DESC LIMIT 1 OFFSET ?)""",
        *(session, session, length),
    )


def clear(tx: Transaction, session: str) -> None:
    tx.run("DELETE FROM history WHERE session = ?", session)


def mark_told(tx: Transaction, account: str, session: str, message_seq: int) -> None:
    """The session needs nothing from before this message: not its thread, nor what was overheard."""
    tx.run(
        """INSERT INTO sessions VALUES (?, ?, ?, ?) ON CONFLICT (key) DO UPDATE
           SET overheard_to = excluded.overheard_to, updated_at = excluded.updated_at
           WHERE sessions.overheard_to < excluded.overheard_to""",
        *(session, account, message_seq, tx.now),
    )


def observe(tx: Transaction, account: str, message_seq: int, observed: Observe) -> None:
    line = observed.line
    tx.run(
        "INSERT INTO observed VALUES (?, ?, ?, ?, ?, ?, ?)",
        *(message_seq, account, observed.scope, line.id, line.sender, dump(line), tx.now),
    )
    tx.run(
        """DELETE FROM observed WHERE scope = ? AND seq <= (
               SELECT seq FROM observed WHERE scope = ? ORDER BY seq DESC LIMIT 1 OFFSET ?)""",
        *(observed.scope, observed.scope, _KEPT_LINES),
    )


def overheard(
    tx: Transaction, scopes: Sequence[str], after: int, before: int
) -> tuple[Context, ...]:
    if not scopes:
        return ()
    rows = tx.rows(
        f"""SELECT entry FROM observed
            WHERE scope IN ({placeholders(len(scopes))}) AND seq > ? AND seq < ?
            ORDER BY seq DESC LIMIT ?""",
        *(*scopes, after, before, MAX_OBSERVED_LINES),
    )
    return tuple(filter(None, (load_if_whole(entry, Context) for (entry,) in reversed(rows))))


def leave_note(tx: Transaction, account: str, message_seq: int, note: Note) -> None:
    tx.run(
        """INSERT INTO notes VALUES (?, ?, ?, ?, ?, NULL, ?) ON CONFLICT (scope, kind) DO UPDATE
           SET text = excluded.text, seq = excluded.seq, job = NULL, written_at = excluded.written_at""",
        *(note.scope, note.kind, account, note.text, message_seq, tx.now),
    )


def lend_notes(tx: Transaction, scope: str | None, job_id: str) -> tuple[Context, ...]:
    """They are the job's until it has an answer, or ends without one."""
    notes = tx.rows(
        "UPDATE notes SET job = ? WHERE scope = ? AND (job IS NULL OR job = ?) RETURNING seq, text",
        *(job_id, scope, job_id),
    )
    return tuple(Context(kind="note", text=text) for _, text in sorted(notes))


def settle_notes(tx: Transaction, job_id: str, *, were_read: bool) -> None:
    tx.run(
        f"{'DELETE FROM notes' if were_read else 'UPDATE notes SET job = NULL'} WHERE job = ?",
        job_id,
    )


def amend(tx: Transaction, account: str, edit: Amend) -> None:
    for table in _TABLES_WITH_CONTEXT:
        for seq, entry in tx.rows(
            f"SELECT seq, entry FROM {table} WHERE account = ? AND message_id = ? AND sender = ?",
            *(account, edit.message_id, edit.sender),
        ):
            if line := load_if_whole(entry, Context):
                amended = dump(evolve(line, text=edit.text))
                tx.run(f"UPDATE {table} SET entry = ? WHERE seq = ?", amended, seq)


def retract(tx: Transaction, account: str, message_id: str) -> None:
    for table in _TABLES_WITH_CONTEXT:
        tx.run(f"DELETE FROM {table} WHERE account = ? AND message_id = ?", account, message_id)
