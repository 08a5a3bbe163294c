"""Transactions on one PostgreSQL connection. Statements are sent only when a result is needed."""

import asyncio
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import lru_cache
from time import monotonic
from typing import Any, Literal
from uuid import uuid4

import psycopg
from attrs import Factory, define

from threadwise.adapters.store.database import (
    Mode,
    Outage,
    Role,
    Stalled,
    T,
    Transaction,
    needs_flush,
)
from threadwise.adapters.store.group_commit import GroupCommit
from threadwise.adapters.store.postgres_connection import WatchedConnection, is_full, is_not_up_yet
from threadwise.domain.inputs.text import one_line
from threadwise.ports.clock import Clock

Access = Literal["alone", "shared", "unlocked", "snapshot"]

# Every writer holds this lock, most of them together. The first release always takes it alone.
_STORE = "hashtext('threadwise ' || current_schema())"
_LOCKS: dict[Access, str] = {
    "alone": f"SELECT pg_advisory_xact_lock({_STORE})",
    "shared": f"SELECT pg_advisory_xact_lock_shared({_STORE})",
}
# For this transaction only, so that they hold behind a pooler. A gateway that stalls in the middle
# of one must not keep its locks. The time is the server's, so leases do not depend on ours.
_SETTINGS = """
    SELECT extract(epoch FROM clock_timestamp())::float8, set_config('lock_timeout', ?, true),
           set_config('idle_in_transaction_session_timeout', ?, true)
"""
_LOCK_HOLDER = """
    SELECT pid FROM pg_locks JOIN pg_database ON pg_database.oid = database
    JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND granted AND pg_database.datname = current_database()
    ORDER BY xact_start LIMIT 1
"""
# SQLSTATEs: the connection, a standby, a deadlock or serialization failure, a full disk and the
# like, a lock timeout, a statement timeout or shutdown, and the disk's own errors.
_PASSING = ("08", "25006", "40", "53", "55P03", "57", "58030")
_CLOSING_SECONDS = 1


class _Statements:
    def __init__(self, connection: WatchedConnection) -> None:
        self._connection = connection
        self._queued: list[tuple[str, Any]] = []
        self.cursors: list[Any] = []

    def add(self, sql: str, values: tuple[Any, ...] = ()) -> "_Result":
        self._queued.append((_with_percent_signs(sql), values))
        return _Result(self, len(self.cursors) + len(self._queued) - 1)

    def send(self) -> None:
        queued, self._queued = self._queued, []
        asked_at, is_first = monotonic(), not self.cursors
        self.cursors += self._connection.execute_all(queued)
        if is_first:  # BEGIN, and then _SETTINGS
            self._connection.correct_time(self.cursors[1].fetchone()[0], asked_at, monotonic())


class _Result:
    def __init__(self, statements: _Statements, number: int) -> None:
        self._statements, self._number = statements, number

    def _cursor(self) -> Any:
        if self._number >= len(self._statements.cursors):
            self._statements.send()
        return self._statements.cursors[self._number]

    @property
    def rowcount(self) -> Any:
        return self._cursor().rowcount

    def fetchall(self) -> Any:
        return self._cursor().fetchall()


class NoRoom(Exception):
    """The server takes no further connection, while another of the gateway's works."""


@define
class Pool:
    """What a gateway's sessions share."""

    url: str
    clock: Clock
    role: Role
    name: str = Factory(lambda: uuid4().hex)
    sessions: list["Session"] = Factory(list)
    was_cut_off: bool = False
    """From an outage until the next commit."""


class Session:
    """A connection with a thread of its own."""

    def __init__(self, pool: Pool) -> None:
        self.connection = WatchedConnection(pool.url)
        self.connection.has_connected = bool(pool.sessions)  # the login has worked
        self.commits = GroupCommit(self._commit, pool.clock, patient=pool.role == "gateway")
        self.users = 0
        self._pool = pool
        is_watched = pool.role in (
            "gateway",
            "pages",
        )  # a command may take long, and can be interrupted
        self._watch = asyncio.create_task(self.connection.watch()) if is_watched else None

    def _commit(self, work: Callable[[Transaction], T], modes: Collection[Mode]) -> T:
        access: Access = "alone" if "alone" in modes else "shared"
        follows_outage = self._pool.was_cut_off
        result = self.transact(work, access, flushes=needs_flush(modes))
        if follows_outage:  # one that began before it has made up for nothing
            self._pool.was_cut_off = False
        return result

    def transact(
        self, work: Callable[[Transaction], T], access: Access, *, flushes: bool = True
    ) -> T:
        """On the session's thread."""
        try:
            return self._run(work, access, flushes)
        except Stalled:
            self._start_afresh()
            raise
        except psycopg.Error as error:
            if not self._is_passing(error):
                raise
            if is_full(error) and any(each.connection.is_open for each in self._pool.sessions):
                raise NoRoom from None
            outage = Outage(words(error))
            if isinstance(error, psycopg.errors.LockNotAvailable):
                outage = Stalled(self._who_locks() or words(error))
            self._start_afresh()
            raise outage from None

    def _run(self, work: Callable[[Transaction], T], access: Access, flushes: bool) -> T:
        statements, now = _Statements(self.connection), self.connection.server_time()
        # A stricter level would take its snapshot before the locks, and miss their last holder's work.
        level = "REPEATABLE READ READ ONLY" if access == "snapshot" else "READ COMMITTED"
        statements.add(f"BEGIN ISOLATION LEVEL {level}")
        statements.add(
            _SETTINGS, (self.connection.lock_timeout, "0" if access == "snapshot" else "5s")
        )
        if access in _LOCKS:
            statements.add(_LOCKS[access])
        if not flushes:
            statements.add("SET LOCAL synchronous_commit = off")
        tx = Transaction(statements.add, now, self._pool.was_cut_off, is_concurrent=True)
        try:
            result = work(tx)
            if tx.news:
                statements.add("SELECT pg_notify('threadwise', ?)", (self._pool.name,))
            statements.add("COMMIT")
            statements.send()
        except BaseException:
            if self.connection.is_open:
                with suppress(psycopg.Error):
                    self.connection.connect().rollback()
            raise
        return result

    def _is_passing(self, error: psycopg.Error) -> bool:
        """A login that has worked before may work again. One that never has is likely wrong."""
        if (error.sqlstate or "").startswith(_PASSING):
            return True
        if self._pool.role != "pages" and not self.connection.has_connected:
            return is_not_up_yet(error)
        return not self.connection.is_open

    def _who_locks(self) -> str | None:
        with suppress(psycopg.Error, Stalled):
            for (pid,) in self.connection.execute(_LOCK_HOLDER):
                return f"its lock is held by backend {pid}; if that hangs, end it on the server"
        return None

    def _start_afresh(self) -> None:
        self.connection.close()
        self._pool.was_cut_off = True

    async def close(self) -> None:
        closing = self.commits.run(self.connection.close)
        self.commits.end()
        try:
            await asyncio.wait([closing], timeout=_CLOSING_SECONDS)
        finally:
            self.connection.abandon()
            if self._watch:
                self._watch.cancel()


def words(error: psycopg.Error) -> str:
    return one_line(str(error), 300)


@lru_cache(maxsize=256)
def _with_percent_signs(sql: str) -> str:
    return sql.replace("%", "%%").replace("?", "%s")
