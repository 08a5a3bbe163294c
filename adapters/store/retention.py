"""Deleting what is old. Each table is walked a page at a time, so no turn waits long for it."""

import json
from contextlib import suppress
from typing import Any

from attrs import frozen

from threadwise.adapters.store import locks
from threadwise.adapters.store.codec import UNDECODABLE
from threadwise.adapters.store.database import Transaction, placeholders
from threadwise.adapters.store.memory import IS_PAUSE, StoredMemory, is_paused
from threadwise.adapters.store.queue import OPEN
from threadwise.domain.jobs.lanes import SCHEDULED
from threadwise.domain.jobs.sequels import HOUR
from threadwise.domain.routing import slots
from threadwise.domain.routing.memory import Lifetime
from threadwise.domain.routing.pauses import QUOTES

PAGE_ROWS = 1_000
# A transport may repeat its latest events however long ago they came, so their ids stay.
_LATEST_OF_ACCOUNT = "(SELECT latest_at FROM accounts WHERE name = messages.account)"
_LATEST_OF_SESSION = """COALESCE((SELECT updated_at FROM sessions WHERE key = states.session),
                                  states.updated_at)"""
_BEGAN_OR_LEFT = f"CASE WHEN lane LIKE '{SCHEDULED}%' THEN due_at ELSE created_at END"
_JOB_IS_NEEDED = f"""{OPEN} OR state = 'held'
    OR EXISTS (SELECT 1 FROM questions WHERE questions.id = jobs.id)
    OR EXISTS (SELECT 1 FROM questions WHERE draft_id = jobs.id)
    OR kind = 'turn' AND EXISTS (SELECT 1 FROM jobs AS carrier WHERE carrier.id = jobs.folded_into)"""
# `why` and `forget` reach what follows a message through its record, and so does `!stop`.
_HAS_SEQUEL = f"""seq IN (SELECT COALESCE(message_seq, 0) FROM timers)
    OR seq IN (SELECT COALESCE(origin_seq, 0) FROM timers)
    OR seq IN (SELECT COALESCE(message_seq, 0) FROM questions)
    OR seq IN (SELECT COALESCE(message_seq, 0) FROM jobs WHERE {OPEN})
    OR EXISTS (SELECT 1 FROM observed WHERE observed.seq = messages.seq)
    OR EXISTS (SELECT 1 FROM jobs
               WHERE caused_by IN ('timer', 'expiry') AND message_seq = messages.seq)"""
# A kept mail's quote has a scope of its own, which no pause names.
_QUOTE_OF_A_KEPT_MAIL = f"""scope LIKE '{QUOTES}/%' AND EXISTS (
    SELECT 1 FROM observed AS mail WHERE mail.seq = observed.seq AND mail.scope NOT LIKE '{QUOTES}/%')"""
_SESSION_WAITS = f"""session IN (SELECT session FROM timers WHERE fired_at IS NULL)
    OR session IN (SELECT COALESCE(session, '') FROM jobs WHERE {OPEN})"""

Key = tuple[Any, ...]


@frozen
class Sweep:
    """A row goes once `since` is `seconds` before `until`. Both are SQL; `until` defaults to now."""

    table: str
    key: str
    seconds: float
    since: str
    until: str | None = None
    lifetime: Lifetime | None = None
    """In the memory, only entries to which the domain gives this one."""
    unless: str = "1 = 0"
    """SQL for the rows that stay, however old."""
    unless_paused: str | None = None
    """A column with a session. The rows of a paused one stay."""

    @property
    def first_page(self) -> Key:
        return (0,) if self.key == "seq" else ("",) * len(self.key.split(","))

    def delete_page(self, start: Key, tx: Transaction) -> Key | None:
        """Returns where the next page starts."""
        table, key, marks = self.table, self.key, placeholders(len(start))
        page, bounds = f"({key}) >= ({marks})", start
        sql = f"SELECT {key} FROM {table} WHERE {page} ORDER BY {key} LIMIT 1 OFFSET ?"
        following = next(map(tuple, tx.rows(sql, *start, PAGE_ROWS)), None)
        if following:
            page, bounds = f"{page} AND ({key}) < ({marks})", start + following
        is_old = f"{page} AND {self.since} + ? < {self.until or '?'} AND NOT ({self.unless})"
        values = (*bounds, self.seconds) if self.until else (*bounds, self.seconds, tx.now)
        if column := self.unless_paused:
            sql = f"SELECT DISTINCT account, {column} FROM {table} WHERE {is_old}"
            if paused := [row[1] for row in tx.rows(sql, *values) if is_paused(tx, *row)]:
                is_old += f" AND {column} NOT IN ({placeholders(len(paused))})"
                values = (*values, *paused)
        old = f"FROM {table} WHERE {is_old}"
        if table == "jobs":
            delete_jobs(tx, [id_ for (id_,) in tx.rows(f"SELECT id {old}", *values)])
        elif self.lifetime:
            entry = locks.unless_locked(tx, f"{is_old} AND account = ? AND key = ?", table, key)
            for account, name, value in tx.rows(f"SELECT account, key, value {old}", *values):
                memory = StoredMemory(tx, account, lock=lambda *_: None)  # it only reads
                with suppress(*UNDECODABLE):  # such an entry goes at the longer age
                    if slots.lifetime(name, json.loads(value), memory) == self.lifetime:
                        tx.write(f"DELETE FROM memory WHERE {entry}", *values, account, name)
        else:
            # Several rows of `observed` may share a `seq`, and only some of them be old.
            whole_key = "seq, scope" if table == "observed" else key
            free = locks.unless_locked(tx, is_old, table, whole_key)
            tx.write(f"DELETE FROM {table} WHERE {free}", *values)
        return following


def sweeps(records_seconds: float, sessions_seconds: float) -> list[Sweep]:
    return [
        Sweep("questions", "id", records_seconds, "closed_at"),
        Sweep("timers", "id", HOUR, "fired_at"),
        Sweep("jobs", "seq", records_seconds, _BEGAN_OR_LEFT, unless=_JOB_IS_NEEDED),
        Sweep(
            "observed",
            "seq",
            records_seconds,
            "written_at",
            unless=_QUOTE_OF_A_KEPT_MAIL,
            unless_paused="scope",
        ),
        Sweep(
            "messages",
            "seq",
            records_seconds,
            "received_at",
            _LATEST_OF_ACCOUNT,
            unless=_HAS_SEQUEL,
        ),
        Sweep("notes", "scope, kind", records_seconds, "written_at"),
        Sweep("history", "seq", sessions_seconds, "written_at"),
        Sweep(
            "states",
            "session, agent",
            sessions_seconds,
            _LATEST_OF_SESSION,
            unless=_SESSION_WAITS,
            unless_paused="session",
        ),
        Sweep("sessions", "key", sessions_seconds, "updated_at", unless_paused="key"),
        Sweep("memory", "account, key", sessions_seconds, "updated_at", unless=IS_PAUSE),
        Sweep("memory", "account, key", records_seconds, "updated_at", lifetime="record"),
        Sweep("vault", "account, key", sessions_seconds, "expires_from"),
    ]


def delete_jobs(tx: Transaction, job_ids: list[str]) -> None:
    for table, column in (("steps", "job"), ("files", "job"), ("jobs", "id")) if job_ids else ():
        tx.run(f"DELETE FROM {table} WHERE {column} IN ({placeholders(len(job_ids))})", *job_ids)
