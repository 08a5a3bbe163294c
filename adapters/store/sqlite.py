"""SQLite, in a directory or in memory."""

import asyncio
import sqlite3
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from threadwise.adapters.store.database import Outage, T, Transaction
from threadwise.adapters.store.group_commit import GroupCommit
from threadwise.adapters.store.schema import migrate
from threadwise.ports.clock import Clock
from threadwise.ports.records import NoState
from threadwise.ports.store import StoreError

STATE_FILE = "state.db"

_TYPES = {
    "serial": "INTEGER PRIMARY KEY AUTOINCREMENT",
    "time": "REAL",
    "bytes": "BLOB",
    "clustered": "WITHOUT ROWID",
}
_SETTINGS = (
    "journal_mode = WAL",
    "synchronous = FULL",
    "secure_delete = ON",
    "temp_store = MEMORY",
)
_PASSING_FAULTS = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)
_POLL_SECONDS = 1


def holds_state(directory: Path | None) -> bool:
    return directory is not None and (directory / STATE_FILE).exists()


class SqliteFile:
    """One gateway uses a directory at a time. Commands open it `as_operator` meanwhile."""

    is_shared = False

    def __init__(self, directory: Path, clock: Clock, *, as_operator: bool = False) -> None:
        self._directory = directory
        self._clock = clock
        self._as_operator = as_operator
        self._resources = ExitStack()
        self._data_version = None

    @property
    def outage(self) -> str | None:
        return self._commits.outage

    async def open(self) -> None:
        self._commits = GroupCommit(
            lambda work: _transact(self._connection, work, self._clock),
            self._clock,
            patient=not self._as_operator,
        )
        try:
            await self._commits.run(self._open)
        except BaseException as error:
            await self.close()
            if isinstance(error, OSError | sqlite3.Error | Outage):
                raise StoreError(f"cannot open the state in {self._directory}: {error}") from error
            raise

    def _open(self) -> None:
        if sqlite3.sqlite_version_info < (3, 35):
            raise StoreError(f"SQLite 3.35 or later is needed, not {sqlite3.sqlite_version}")
        if self._as_operator and not holds_state(self._directory):
            raise NoState(f"there is no state in {self._directory}; the gateway has not run yet")
        self._directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not (self._as_operator or self._lock(self._resources, timeout=1)):
            problem = f"another threadwise is running on {self._directory}"
            raise StoreError(f"{problem}; stop it first. Only PostgreSQL serves several")
        self._connection = self._resources.enter_context(self._connect(STATE_FILE, timeout=5))
        begin = "BEGIN" if self._as_operator else "BEGIN IMMEDIATE"
        _transact(
            self._connection,
            partial(migrate, types=_TYPES, as_operator=self._as_operator),
            self._clock,
            begin,
        )
        for setting in _SETTINGS:
            self._connection.execute(f"PRAGMA {setting}")

    def _lock(self, holder: ExitStack, *, timeout: float, kind: str = "EXCLUSIVE") -> bool:
        """A lock that the system releases however the process ends, on every platform."""
        try:
            lock = holder.enter_context(self._connect("lock", timeout=timeout))
            lock.execute(f"BEGIN {kind}")
            lock.execute("PRAGMA schema_version")  # a shared lock is taken by reading
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            return False
        return True

    def _connect(self, name: str, *, timeout: float) -> "closing[sqlite3.Connection]":
        path = self._directory / name
        if not path.exists():  # closing any handle on a file drops the process's locks on it
            path.touch(mode=0o600)
        return closing(sqlite3.connect(path, timeout=timeout, isolation_level=None))

    async def has_gateway(self) -> bool:
        with ExitStack() as holder:
            return not self._lock(holder, timeout=0, kind="DEFERRED")

    async def read(self, work: Callable[[Transaction], T]) -> T:
        return await self._commits.run_patiently(
            lambda: _transact(self._connection, work, self._clock, "BEGIN")
        )

    async def scrub(self) -> bool:
        """Empty the write-ahead log, which holds earlier versions of pages. False if it is in use."""
        sql = "PRAGMA wal_checkpoint(TRUNCATE)"
        return not await self._commits.run(lambda: self._connection.execute(sql).fetchone()[0])

    async def transact(self, work: Callable[[Transaction], T]) -> T:
        return await self._commits.transact(work)

    async def changed(self) -> None:
        before = self._data_version
        while self._data_version == before:
            await self._clock.sleep(_POLL_SECONDS)
            self._data_version = await self.read(lambda tx: tx.value("PRAGMA data_version"))

    async def close(self) -> None:
        await self._commits.run(self._resources.close)
        self._commits.end()


class SqliteMemory:
    """The same tables without a disk or a thread. They last as long as this object."""

    def __init__(self, clock: Clock) -> None:
        self.is_shared = False
        self.outage = None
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

    read = transact

    async def has_gateway(self) -> bool:
        return True

    async def scrub(self) -> bool:
        return True

    async def changed(self) -> None:
        await asyncio.Future()

    async def close(self) -> None:
        pass


def _transact(
    connection: sqlite3.Connection,
    work: Callable[[Transaction], T],
    clock: Clock,
    begin: str = "BEGIN IMMEDIATE",
) -> T:
    try:
        connection.execute(begin)
        with connection:
            return work(Transaction(connection.execute, clock.now()))
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode & 0xFF in _PASSING_FAULTS:
            raise Outage(error) from error
        raise
