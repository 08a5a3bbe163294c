"""PostgreSQL, for several gateways. A lock puts their transactions in one order, as SQLite's are."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any
from uuid import uuid4

import psycopg

from threadwise.adapters.store import postgres_connection as connections
from threadwise.adapters.store.database import Outage, Role, Stalled, T, Transaction
from threadwise.adapters.store.group_commit import GroupCommit
from threadwise.adapters.store.schema import migrate
from threadwise.domain.inputs.text import one_line
from threadwise.ports.clock import Clock
from threadwise.ports.store import StoreError

logger = logging.getLogger(__name__)

_TYPES = {
    "serial": "BIGSERIAL PRIMARY KEY",
    "time": "DOUBLE PRECISION",
    "bytes": "BYTEA",
    "clustered": "",
}
# A stricter isolation level would take its snapshot before the lock, and miss the last holder's work.
# The time is the server's, so leases do not depend on the workers' clocks. It is read under the lock.
_BEGIN = """
    BEGIN ISOLATION LEVEL READ COMMITTED;
    SELECT extract(epoch FROM clock_timestamp())::float8
    FROM pg_advisory_xact_lock(hashtext('threadwise ' || current_schema()))
"""
_BEGIN_READING = """
    BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
    SET LOCAL idle_in_transaction_session_timeout = 0;
    SELECT extract(epoch FROM clock_timestamp())::float8
"""
_BEGIN_UNLOCKED = "BEGIN; SELECT extract(epoch FROM clock_timestamp())::float8"
_LOCK_HOLDER = """
    SELECT pid FROM pg_locks JOIN pg_database ON pg_database.oid = database
    WHERE locktype = 'advisory' AND granted AND datname = current_database()
      AND objid = hashtext('threadwise ' || current_schema())::oid
"""
# SQLSTATEs: the connection, a standby, a deadlock or serialization failure, a full disk and the
# like, a lock timeout, a statement timeout or shutdown, and the disk's own errors.
_PASSING = ("08", "25006", "40", "53", "55P03", "57", "58030")
_POLL_SECONDS = 2
_CLOSING_SECONDS = 1


class Postgres:
    is_shared = True

    def __init__(self, url: str, clock: Clock, role: Role = "gateway") -> None:
        self._role = role
        self._url = url
        self._clock = clock
        self._name = uuid4().hex
        self._was_cut_off = False
        self._listener: psycopg.AsyncConnection[Any] | None = None
        self._watch: asyncio.Task[None] | None = None

    @property
    def outage(self) -> str | None:
        return self._commits.outage or self._connection.silence

    async def open(self) -> None:
        self._connection = connections.WatchedConnection(self._url)
        self._commits = GroupCommit(self._transact, self._clock, patient=self._role == "gateway")
        if self._role in ("gateway", "pages"):  # a command may take long, and can be interrupted
            self._watch = asyncio.create_task(self._connection.watch())
        if self._role == "pages":  # its gateway has seen to the format
            return
        try:
            await self._commits.run_patiently(self._migrate)
        except BaseException as error:
            await self.close()
            if isinstance(error, psycopg.Error):
                raise StoreError(f"cannot open the store: {_words(error)}") from None
            raise

    def _migrate(self) -> None:
        def work(tx: Transaction) -> None:
            self._connection.may_take_long = True
            migrate(tx, _TYPES, as_operator=is_command)

        def has_tables(tx: Transaction) -> bool:
            return bool(tx.value("SELECT to_regclass('schema_version')"))

        is_command = self._role == "command"
        try:
            only_looks = is_command and self._transact(has_tables, _BEGIN_UNLOCKED)
            self._transact(work, _BEGIN_UNLOCKED if only_looks else _BEGIN)
        finally:
            self._connection.may_take_long = False

    async def transact(self, work: Callable[[Transaction], T]) -> T:
        return await self._commits.transact(work)

    async def read(self, work: Callable[[Transaction], T]) -> T:
        return await self._commits.run_patiently(lambda: self._transact(work, _BEGIN_READING))

    async def has_gateway(self) -> bool:
        return True  # only its leases tell

    async def write_fault(self) -> str | None:
        return None  # its leases run out

    async def scrub(self) -> bool:
        return True  # the server's vacuum does

    def _transact(self, work: Callable[[Transaction], T], begin: str = _BEGIN) -> T:
        try:
            result = self._run(work, begin)
        except Stalled:
            self._start_afresh()
            raise
        except psycopg.Error as error:
            if not self._is_passing(error):
                raise
            is_locked_out = isinstance(error, psycopg.errors.LockNotAvailable)
            outage = (
                Stalled(self._who_locks() or _words(error))
                if is_locked_out
                else Outage(_words(error))
            )
            self._start_afresh()
            raise outage from None
        if begin == _BEGIN:
            self._was_cut_off = False
        return result

    def _run(self, work: Callable[[Transaction], T], begin: str) -> T:
        execute = self._connection.execute
        try:
            began = execute(begin, prepare=False)
            while began.nextset():
                pass
            ((now,),) = began.fetchall()
            tx = Transaction(
                lambda sql, values: execute(_with_percent_signs(sql), values),
                now,
                self._was_cut_off,
            )
            result = work(tx)
            commit = f"NOTIFY threadwise, '{self._name}'; COMMIT" if tx.has_news else "COMMIT"
            execute(commit, prepare=False)
        except BaseException:
            if self._connection.is_open:
                with suppress(psycopg.Error):
                    execute("ROLLBACK", prepare=False)
            raise
        return result

    def _is_passing(self, error: psycopg.Error) -> bool:
        """A login that has worked before may work again. One that never has is likely wrong."""
        if (error.sqlstate or "").startswith(_PASSING):
            return True
        if self._role != "pages" and not self._connection.has_connected:
            return connections.is_not_up_yet(error)
        return not self._connection.is_open

    def _who_locks(self) -> str | None:
        with suppress(psycopg.Error, Stalled):
            for (pid,) in self._connection.execute(_LOCK_HOLDER):
                return f"its lock is held by backend {pid}; if that hangs, end it on the server"
        return None

    def _start_afresh(self) -> None:
        self._connection.close()
        self._was_cut_off = True

    async def changed(self) -> None:
        """On a notification, and every few seconds in case one was missed."""
        try:
            if self._listener is None:
                self._listener = await psycopg.AsyncConnection.connect(
                    self._url, **connections.OPTIONS
                )
                return await _listen(self._listener)
            while True:
                notes = [
                    note
                    async for note in self._listener.notifies(timeout=_POLL_SECONDS, stop_after=1)
                ]
                if not notes:  # quiet, or hung?
                    return await _listen(self._listener)
                if {note.payload for note in notes} != {self._name}:
                    return None
        except psycopg.Error:
            await self._stop_listening()
            await self._clock.sleep(_POLL_SECONDS)

    async def _stop_listening(self) -> None:
        listener, self._listener = self._listener, None
        if listener:
            await listener.close()

    async def close(self) -> None:
        closing = self._commits.run(self._connection.close)
        self._commits.end()
        try:
            await self._stop_listening()
            await asyncio.wait([closing], timeout=_CLOSING_SECONDS)
        finally:
            self._connection.abandon()
            if self._watch:
                self._watch.cancel()


async def _listen(listener: psycopg.AsyncConnection[Any]) -> None:
    """The socket is cut, since psycopg meets a cancellation by waiting for the backend."""
    listening = asyncio.create_task(listener.execute("LISTEN threadwise"))
    with connections.socket_of(listener) as line:
        try:
            seconds = connections.SILENCE_SECONDS * connections.SECOND
            if not (await asyncio.wait([listening], timeout=seconds))[0]:
                logger.warning("PostgreSQL has not answered the listener, so it connects anew")
        finally:
            if not listening.done():
                connections.cut(line)
            await asyncio.gather(listening, return_exceptions=True)
    listening.result()


def _words(error: psycopg.Error) -> str:
    return one_line(str(error), 300)


@lru_cache(maxsize=256)
def _with_percent_signs(sql: str) -> str:
    return sql.replace("%", "%%").replace("?", "%s")
