"""Copying a whole SQLite state into an empty PostgreSQL one."""

import sqlite3
from contextlib import closing
from pathlib import Path

from threadwise.adapters.store import claims, seats
from threadwise.adapters.store.database import Database, Transaction, placeholders
from threadwise.adapters.store.schema import TABLES
from threadwise.adapters.store.sqlite import SqliteFile
from threadwise.adapters.store.state_folder import STATE_FILE, holds_state
from threadwise.domain.inputs.settings import ConfigError
from threadwise.ports.clock import Clock
from threadwise.ports.store import StoreError


class StateLeftBehind(ConfigError):
    fix = "run `threadwise migrate`, or move that folder away to start afresh"

    def __init__(self, directory: Path | None) -> None:
        self.problem = f"names an empty database, but {directory} holds a state"
        super().__init__([("store.url", f"{self.problem}; {self.fix}")])


async def move(directory: Path, target: Database, clock: Clock) -> int:
    """In one transaction, with the source locked and left as it is. Returns the number of rows."""
    if not holds_state(directory):
        raise StoreError(f"there is no state in {directory}")
    source = SqliteFile(directory, clock)
    await source.open()
    try:
        await target.open()
        try:
            return await target.transact(lambda tx: _copy(directory / STATE_FILE, tx))
        finally:
            await target.close()
    finally:
        await source.close()


async def refuse_to_leave_behind(directory: Path | None, target: Database | None) -> None:
    """Starting afresh beside a SQLite state would lose its sessions, and all since its cursors."""
    if not holds_state(directory):
        return
    if target is None or not await target.read(
        lambda tx: tx.value("SELECT 1 FROM accounts LIMIT 1")
    ):
        raise StateLeftBehind(directory)


def _copy(path: Path, tx: Transaction) -> int:
    if any(tx.value(f"SELECT 1 FROM {table} LIMIT 1") for table in TABLES):
        raise StoreError(
            "the PostgreSQL database already holds a state; nothing was copied. Name an empty one"
        )
    copied = 0
    with closing(sqlite3.connect(path)) as source:
        for table in TABLES:
            rows = source.execute(f"SELECT * FROM {table}")
            columns = [column[0] for column in rows.description]
            one_row = f"({placeholders(len(columns))})"
            while some := rows.fetchmany(1 if table == "files" else 200):
                values = ", ".join([one_row] * len(some))
                sql = f"INSERT INTO {table} ({', '.join(columns)}) VALUES {values}"
                copied += tx.run(sql, *(value for row in some for value in row))
        for table, last in source.execute("SELECT name, seq FROM sqlite_sequence WHERE seq > 0"):
            tx.rows("SELECT setval(pg_get_serial_sequence(?, 'seq'), ?)", table, last)
    claims.put_back_running(tx)
    seats.clear(tx)
    return copied
