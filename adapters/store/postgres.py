"""PostgreSQL, for several gateways. A lock puts their transactions in one order, as SQLite's are."""

from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any
from uuid import uuid4

import psycopg

from threadwise.adapters.store.database import Outage, T, Transaction
from threadwise.adapters.store.group_commit import GroupCommit
from threadwise.adapters.store.schema import migrate
from threadwise.domain.inputs.text import one_line
from threadwise.ports.clock import Clock
from threadwise.ports.store import StoreError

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
_CONNECTION: dict[str, Any] = {
    "autocommit": True,
    "connect_timeout": 5,
    "tcp_user_timeout": 10_000,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "client_encoding": "utf8",
}
_POLL_SECONDS = 2


class Postgres:
    is_shared = True

    def __init__(self, url: str, clock: Clock, *, as_operator: bool = False) -> None:
        self._as_operator = as_operator
        self._url = url
        self._clock = clock
        self._name = uuid4().hex
        self._was_cut_off = False
        self._connection: psycopg.Connection[Any] | None = None
        self._listener: psycopg.AsyncConnection[Any] | None = None

    @property
    def outage(self) -> str | None:
        return self._commits.outage

    async def open(self) -> None:
        self._commits = GroupCommit(self._transact, self._clock, patient=not self._as_operator)
        migration = partial(migrate, types=_TYPES, as_operator=self._as_operator)
        try:
            await self._commits.run(lambda: self._transact(migration))
        except BaseException as error:
            await self.close()
            if isinstance(error, Outage | psycopg.Error):
                raise StoreError(f"cannot open the store: {one_line(str(error), 300)}") from None
            raise

    async def transact(self, work: Callable[[Transaction], T]) -> T:
        return await self._commits.transact(work)

    async def read(self, work: Callable[[Transaction], T]) -> T:
        return await self._commits.run_patiently(lambda: self._transact(work, _BEGIN_READING))

    async def has_gateway(self) -> bool:
        return True  # only its leases tell

    async def scrub(self) -> bool:
        return True  # the server's vacuum does

    def _transact(self, work: Callable[[Transaction], T], begin: str = _BEGIN) -> T:
        try:
            connection = self._connected()
            try:
                began = connection.execute(begin, prepare=False)
                while began.nextset():
                    pass
                ((now,),) = began.fetchall()
                tx = Transaction(
                    lambda sql, values: connection.execute(_with_percent_signs(sql), values),
                    now,
                    self._was_cut_off,
                )
                result = work(tx)
                connection.execute(
                    f"NOTIFY threadwise, '{self._name}'; COMMIT" if tx.has_news else "COMMIT",
                    prepare=False,
                )
            except BaseException:
                with suppress(psycopg.Error):
                    connection.execute("ROLLBACK", prepare=False)
                raise
        except psycopg.Error as error:
            is_lost = self._connection is None or self._connection.closed
            # Class 53 is a full disk and the like, and 25006 a server that has become a standby.
            if is_lost or (error.sqlstate or "").startswith(("53", "57", "25006")):
                self._disconnect()
                self._was_cut_off = True
                raise Outage(one_line(str(error), 300)) from None
            raise
        if begin == _BEGIN:
            self._was_cut_off = False
        return result

    def _connected(self) -> psycopg.Connection[Any]:
        if self._connection is None:
            self._connection = psycopg.connect(self._url, **_CONNECTION)
            # A worker that stalls inside a transaction would hold the lock, and so stall all.
            self._connection.execute("SET idle_in_transaction_session_timeout = '5s'")
        return self._connection

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    async def changed(self) -> None:
        """On a notification, and every few seconds in case one was missed."""
        try:
            if self._listener is None:
                self._listener = await psycopg.AsyncConnection.connect(self._url, **_CONNECTION)
                await self._listener.execute("LISTEN threadwise")
                return
            while True:
                notes = [
                    note
                    async for note in self._listener.notifies(timeout=_POLL_SECONDS, stop_after=1)
                ]
                if {note.payload for note in notes} != {self._name}:
                    return
        except psycopg.Error:
            await self._stop_listening()
            await self._clock.sleep(_POLL_SECONDS)

    async def _stop_listening(self) -> None:
        listener, self._listener = self._listener, None
        if listener:
            await listener.close()

    async def close(self) -> None:
        await self._stop_listening()
        await self._commits.run(self._disconnect)
        self._commits.end()


@lru_cache(maxsize=256)
def _with_percent_signs(sql: str) -> str:
    return sql.replace("%", "%%").replace("?", "%s")
