"""SQLite, on a thread of its own, so that a commit never stalls the event loop."""

import asyncio
import logging
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

from threadwise.adapters.store.database import T, Transaction
from threadwise.adapters.store.schema import migrate
from threadwise.domain.pacing import backoff_seconds
from threadwise.ports.clock import Clock
from threadwise.ports.store import StoreError

logger = logging.getLogger(__name__)

_TYPES = {
    "serial": "INTEGER PRIMARY KEY AUTOINCREMENT",
    "time": "REAL",
    "bytes": "BLOB",
    "clustered": "WITHOUT ROWID",
}
_PASSING_FAULTS = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)


class SqliteFile:
    """The database in a state directory, which one gateway uses at a time."""

    def __init__(self, directory: Path, clock: Clock) -> None:
        self._directory = directory
        self._clock = clock
        self._resources = ExitStack()

    async def open(self) -> None:
        self._thread = ThreadPoolExecutor(1, "threadwise-store")
        try:
            await self._on_thread(self._open)
        except BaseException as error:
            await self.close()
            if isinstance(error, OSError | sqlite3.Error):
                raise StoreError(f"cannot open the state in {self._directory}: {error}") from error
            raise

    def _open(self) -> None:
        if sqlite3.sqlite_version_info < (3, 35):
            raise StoreError(f"SQLite 3.35 or later is needed, not {sqlite3.sqlite_version}")
        self._directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            # A lock that the system releases however the process ends, on every platform.
            self._connect("lock", timeout=1).execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            raise StoreError(f"another threadwise is running on {self._directory}") from None
        self._connection = self._connect("state.db", timeout=5)
        _transact(self._connection, lambda tx: migrate(tx, _TYPES), self._clock)
        self._connection.execute("PRAGMA journal_mode = WAL")
        self._connection.execute("PRAGMA synchronous = FULL")

    def _connect(self, name: str, *, timeout: float) -> sqlite3.Connection:
        path = self._directory / name
        if not path.exists():  # closing any handle on a file drops the process's locks on it
            path.touch(mode=0o600)
        connection = sqlite3.connect(path, timeout=timeout, isolation_level=None)
        return self._resources.enter_context(closing(connection))

    async def transact(self, work: Callable[[Transaction], T]) -> T:
        """A full or failing disk is waited out: nothing goes on until it can be recorded."""
        failures = 0
        while True:
            try:
                return await self._on_thread(lambda: _transact(self._connection, work, self._clock))
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF not in _PASSING_FAULTS:
                    raise
                logger.error("cannot write to %s, so work waits: %s", self._directory, error)
            failures += 1
            await self._clock.sleep(backoff_seconds(failures, longest=10))

    async def close(self) -> None:
        await self._on_thread(self._resources.close)
        self._thread.shutdown()

    def _on_thread(self, work: Callable[[], T]) -> asyncio.Future[T]:
        return asyncio.get_running_loop().run_in_executor(self._thread, work)


class SqliteMemory:
    """The same tables without a disk or a thread. They last as long as this object."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._connection = sqlite3.connect(
            ":memory:", isolation_level=None, check_same_thread=False
        )

    def __del__(self) -> None:
        self._connection.close()

    async def open(self) -> None:
        await self.transact(lambda tx: migrate(tx, _TYPES))

    async def transact(self, work: Callable[[Transaction], T]) -> T:
        await asyncio.sleep(0)
        return _transact(self._connection, work, self._clock)

    async def close(self) -> None:
        pass


def _transact(connection: sqlite3.Connection, work: Callable[[Transaction], T], clock: Clock) -> T:
    connection.execute("BEGIN IMMEDIATE")
    with connection:
        return work(Transaction(connection.execute, clock.now()))
