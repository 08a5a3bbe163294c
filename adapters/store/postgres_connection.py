"""A connection to PostgreSQL that cannot hang for ever. TCP stays alive when a backend does not.

1. A statement without an answer for 3 s is an outage to report. After 10 s its connection is cut.
2. A healthy backend waits at most 8 s for a lock, and then says so. So that wait is never silence.
3. The next connection ends the backend that was given up. If that one was at work, it may have
   been merely slow, so the limit doubles, until five minutes have passed without a slow statement.
"""

import asyncio
import logging
import re
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from time import monotonic
from typing import Any, NoReturn

import psycopg

from threadwise.adapters.store.database import Stalled

logger = logging.getLogger(__name__)

SECOND = 1.0
SILENCE_SECONDS = 10
_NOTICE_SECONDS = 3
_LOCK_SECONDS = 8
_CALM_SECONDS = 300

OPTIONS: dict[str, Any] = {
    "autocommit": True,
    "connect_timeout": 5,
    "tcp_user_timeout": 10_000,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "client_encoding": "utf8",
}
_SET_UP = """
    SELECT pid, backend_start, extract(epoch FROM clock_timestamp())::float8,
           (SELECT LEAST(NULLIF(setting::int, 0), %s) FROM pg_settings WHERE name = 'lock_timeout')
    FROM pg_stat_activity WHERE pid = pg_backend_pid()
"""
_END_BACKEND = """
    SELECT state, pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE pid = %s AND backend_start = %s
"""
# libpq gives no SQLSTATE for a failed connection, only words.
_FULL = "too many c|connection slots|no more connections|could not fork"
_NOT_UP_YET = re.compile(
    "Is the server running|timeout expired|resolve host|translate host name|Name or service"
    "|name resolution|closed the connection|Connection reset|SYSCALL error"
    "|the database system is|not currently accepting|is read-only|in hot standby"
    f"|server down|{_FULL}"
)


def is_not_up_yet(error: psycopg.Error) -> bool:
    """Of an error in connecting. It lists each address tried, and one wrong password decides."""
    return all(map(_NOT_UP_YET.search, str(error).split("\n- ")))


def is_full(error: psycopg.Error) -> bool:
    return bool(re.search(_FULL, str(error)))


def socket_of(connection: psycopg.BaseConnection[Any]) -> socket.socket:
    """A handle of our own, which stays valid whenever libpq closes its."""
    return socket.socket(fileno=socket.dup(connection.fileno()))


def cut(line: socket.socket) -> None:
    """Whoever waits for an answer on it gets an error. Any thread may call this."""
    with suppress(OSError):
        line.shutdown(socket.SHUT_RDWR)


class WatchedConnection:
    """The store's thread connects and executes. The event loop runs `watch`, and may `abandon`."""

    def __init__(self, url: str) -> None:
        self.may_take_long = False
        self.has_connected = False
        self.is_pooled = False
        self.lock_timeout = "0"
        self._server_ahead = 0.0
        self._url = url
        self._connection: psycopg.Connection[Any] | None = None
        self._socket: socket.socket | None = None
        self._backend: tuple[Any, ...] = ()
        self._given_up: tuple[Any, ...] = ()
        self._awaited: object = None
        self._silent_seconds = 0
        self._limit_seconds = SILENCE_SECONDS
        self._is_cut = False
        self._is_abandoned = False

    @property
    def is_open(self) -> bool:
        return self._connection is not None and not self._connection.closed

    @property
    def silence(self) -> str | None:
        if self._silent_seconds < _NOTICE_SECONDS:
            return None
        return f"PostgreSQL has not answered for {self._silent_seconds} s"

    def server_time(self) -> float:
        """Known to within a round trip, so that no transaction needs one to learn it."""
        self.connect()
        return monotonic() + self._server_ahead

    def correct_time(self, server_time: float, asked_at: float, answered_at: float) -> None:
        earliest, latest = server_time - answered_at, server_time - asked_at
        self._server_ahead = min(max(self._server_ahead, earliest), latest)

    def connect(self) -> psycopg.Connection[Any]:
        return self._connection or self._connect()

    def execute(self, sql: str, values: Any = None) -> Any:
        with self._awaiting() as connection:
            return connection.execute(sql, values)

    def execute_all(self, statements: Sequence[tuple[str, Any]]) -> list[Any]:
        """In one round trip."""
        if len(statements) == 1:
            return [self.execute(*statements[0])]
        with self._awaiting() as connection, connection.pipeline():
            return [connection.execute(sql, values) for sql, values in statements]

    @contextmanager
    def _awaiting(self) -> Iterator[psycopg.Connection[Any]]:
        connection = self.connect()
        self._awaited = object()
        try:
            yield connection
        except psycopg.OperationalError:
            if not self._is_cut:
                raise
            self._given_up = self._given_up or self._backend
            is_known = self._backend and not self.is_pooled
            backend = f"backend {self._backend[0]}" if is_known else "backend"
            raise Stalled(f"PostgreSQL's {backend} has not answered, and is given up") from None
        finally:
            self._awaited = None
            # A backend that ends before a pipeline does leaves the connection open, but useless.
            if not connection.closed and connection.pgconn.pipeline_status:
                connection.close()

    def _connect(self) -> psycopg.Connection[Any]:
        if self._is_abandoned:
            raise RuntimeError("the store is closed")
        connection = self._connection = psycopg.connect(self._url, **OPTIONS)
        self.has_connected = True
        self._socket, self._is_cut, self._backend = socket_of(connection), False, ()
        try:
            found = self.execute(_SET_UP, [int(_LOCK_SECONDS * SECOND * 1000)]).fetchone()
            self._backend, self.lock_timeout = found[:2], str(found[3])
            self._server_ahead = found[2] - monotonic()
            # Behind a pooler, the next transaction may get another backend.
            self.is_pooled = found[0] != connection.info.backend_pid
            if self.is_pooled:
                connection.prepare_threshold = None
            if self._given_up:
                self._end_given_up()
        except BaseException:
            self.close()
            raise
        return connection

    def _end_given_up(self) -> None:
        """It may hold locks. A stopped process keeps them until it runs again."""
        with suppress(psycopg.errors.InsufficientPrivilege):
            found = not self.is_pooled and self.execute(_END_BACKEND, self._given_up).fetchone()
            if not (found and str(found[0]).startswith("idle")):
                self._limit_seconds *= 2
        self._given_up = ()

    async def watch(self) -> NoReturn:
        """It counts its own looks, so that a pause of this process is not held against the server."""
        seen, calm_seconds = None, 0
        while True:
            await asyncio.sleep(SECOND)
            before, seen = seen, self._awaited
            self._silent_seconds = self._silent_seconds + 1 if seen and seen is before else 0
            calm_seconds = 0 if self.silence else calm_seconds + 1
            if calm_seconds == _CALM_SECONDS:
                self._limit_seconds = SILENCE_SECONDS
            if self._silent_seconds == _NOTICE_SECONDS:
                logger.warning("work waits for the store: %s", self.silence)
            if self._silent_seconds >= self._limit_seconds and not self.may_take_long:
                self._cut()

    def abandon(self) -> None:
        """End the statement under way, and connect no more."""
        self._is_abandoned = True
        self._cut()

    def _cut(self) -> None:
        self._is_cut = True
        if line := self._socket:
            cut(line)

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        if self._socket:
            self._socket.close()
        self._connection = self._socket = None
