"""Copying a whole SQLite state into an empty PostgreSQL one."""

import sqlite3
from contextlib import closing
from pathlib import Path

from threadwise.adapters.store import queue, seats
from threadwise.adapters.store.database import Database, Transaction, placeholders
from threadwise.adapters.store.schema import TABLES
from threadwise.adapters.store.sqlite import SqliteFile
from threadwise.ports.clock import Clock
from threadwise.ports.store import StoreError


async def move(directory: Path, target: Database, clock: Clock) -> int:
    """In one transaction, with the source locked and left as it is. Returns the number of rows."""
    if not (directory / "state.db").exists():
        raise StoreError(f"there is no state in {directory}")
    source = SqliteFile(directory, clock)
    await source.open()
    try:
        await target.open()
        try:
            return await target.transact(lambda tx: _copy(directory / "state.db", tx))
        finally:
            await target.close()
    finally:
        await source.close()


def _copy(path: Path, tx: Transaction) -> int:
    if any(tx.value(f"SELECT 1 FROM {table} LIMIT 1") for table in TABLES):
        raise StoreError("the PostgreSQL database already holds a state; nothing was copied")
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
    queue.put_back_running(tx)
    seats.clear(tx)
    return copied
