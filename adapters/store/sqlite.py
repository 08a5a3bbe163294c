"""SQLite, in a directory or in memory."""

import asyncio
import sqlite3
from collections.abc import Callable, Collection
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from threadwise.adapters.store import state_folder as folder
from threadwise.adapters.store.database import Mode, Outage, Stalled, T, Transaction, needs_flush
from threadwise.adapters.store.group_commit import GroupCommit
from threadwise.adapters.store.schema import migrate
from threadwise.ports.clock import Clock
from threadwise.ports.store import NoState, StoreError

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
_NO_ROOM = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)
_BARRED = (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_PERM)
_BUSY_SECONDS = 5
_POLL_SECONDS = 1


class SqliteFile:
    """One gateway uses a directory at a time. Commands open it `as_operator` meanwhile."""

    is_shared = False

    def __init__(self, directory: Path, clock: Clock, *, as_operator: bool = False) -> None:
        self._directory = directory
        self._log_file = directory / folder.LOG_FILE
        self._clock = clock
        self._as_operator = as_operator
        self._resources = ExitStack()
        self._data_version = None
        self._outage_lock: sqlite3.Connection | None = None

    @property
    def outage(self) -> str | None:
        return self._commits.outage

    async def open(self) -> None:
        self._commits = GroupCommit(self._write, self._clock, patient=not self._as_operator)
        try:
            await self._commits.run(self._open)
        except BaseException as error:
            await self.close()
            if isinstance(error, OSError | sqlite3.Error | Outage):
                problem = folder.read_only_files(self._directory) or error
                raise StoreError(
                    f"cannot open the state in {self._directory}: {problem}"
                ) from error
            raise

    def _open(self) -> None:
        if sqlite3.sqlite_version_info < (3, 35):
            raise StoreError(f"SQLite 3.35 or later is needed, not {sqlite3.sqlite_version}")
        if self._as_operator and not folder.holds_state(self._directory):
            raise NoState(f"there is no state in {self._directory}; the gateway has not run yet")
        self._directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not self._as_operator:
            self._take_folder()
        self._connection = self._connect(folder.STATE_FILE, timeout=_BUSY_SECONDS)
        begin = "BEGIN" if self._as_operator else "BEGIN IMMEDIATE"
        _transact(
            self._connection,
            partial(migrate, types=_TYPES, as_operator=self._as_operator),
            self._clock,
            begin,
        )
        for setting in _SETTINGS:
            self._connection.execute(f"PRAGMA {setting}")
        self._flushes = True

    def _take_folder(self) -> None:
        if problem := folder.read_only_files(self._directory):
            raise PermissionError(problem)
        if not folder.take(self._connect(folder.GATEWAY_LOCK, timeout=1)):
            problem = f"another threadwise is running on {self._directory}"
            raise StoreError(f"{problem}; stop it first. Only PostgreSQL serves several")
        self._outage_lock = self._connect(folder.OUTAGE_LOCK, timeout=1)

    def _connect(self, name: str, *, timeout: float) -> sqlite3.Connection:
        return self._resources.enter_context(
            folder.connect(self._directory / name, timeout=timeout)
        )

    def _write(self, work: Callable[[Transaction], T], modes: Collection[Mode]) -> T:
        self._show_outage()
        if self._flushes != needs_flush(modes):
            self._connection.execute(
                f"PRAGMA synchronous = {'NORMAL' if self._flushes else 'FULL'}"
            )
            self._flushes = not self._flushes
        if folder.crowds_disk(self._log_file):
            self._empty_log(wait_seconds=0)
        try:
            return _transact(self._connection, work, self._clock)
        except Stalled:
            raise
        except Outage as outage:
            self._empty_log(wait_seconds=0)  # the next try may fit
            raise Outage(folder.read_only_files(self._directory) or outage) from outage

    def _read(self, work: Callable[[Transaction], T]) -> T:
        self._show_outage()
        return _transact(self._connection, work, self._clock, "BEGIN")

    def _show_outage(self) -> None:
        """To commands. `changed` reads every second, so the lock is never far behind."""
        if (lock := self._outage_lock) and lock.in_transaction != bool(self.outage):
            with suppress(sqlite3.OperationalError):
                lock.rollback() if lock.in_transaction else folder.take(lock)

    def _empty_log(self, *, wait_seconds: int) -> bool:
        """False if a reader still needs it, or if its pages do not fit into the database's file."""
        self._connection.execute(f"PRAGMA busy_timeout = {wait_seconds * 1000}")
        try:
            return not self._connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
        except sqlite3.OperationalError:
            return False
        finally:
            self._connection.execute(f"PRAGMA busy_timeout = {_BUSY_SECONDS * 1000}")

    async def has_gateway(self) -> bool:
        return folder.is_held(self._directory / folder.GATEWAY_LOCK)

    async def write_fault(self) -> str | None:
        return await self._commits.run(partial(folder.write_fault, self._directory))

    async def read(self, work: Callable[[Transaction], T]) -> T:
        return await self._commits.run_patiently(partial(self._read, work))

    async def scrub(self) -> bool:
        """Empty the write-ahead log, which holds earlier versions of pages."""
        return await self._commits.run(partial(self._empty_log, wait_seconds=_BUSY_SECONDS))

    async def transact(self, work: Callable[[Transaction], T], mode: Mode = "alone") -> T:
        return await self._commits.transact(work, mode)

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

    async def transact(self, work: Callable[[Transaction], T], mode: Mode = "alone") -> T:
        await asyncio.sleep(0)
        return _transact(self._connection, work, self._clock)

    read = transact

    async def has_gateway(self) -> bool:
        return True

    async def write_fault(self) -> str | None:
        return None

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
        code = error.sqlite_errorcode & 0xFF
        if code == sqlite3.SQLITE_BUSY:
            raise Stalled(error) from error
        if code in _NO_ROOM + _BARRED:
            raise Outage(error) from error
        raise
