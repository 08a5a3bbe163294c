"""Growing a SQLite state by copying the rows that real turns left, under new ids.

It knows no column. A row is copied if its text holds one of the given ids. In the copy, those ids
and every digest start with the copy's own tag, so rows that belonged together still do.
"""

import os
import re
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

_DIGEST = "[0-9a-f]{32}"
_TAG_LENGTH = 8


@contextmanager
def bulk_loading(path: Path) -> Iterator[sqlite3.Connection]:
    """Without a journal, and with the indexes built at the end."""
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        for setting in ("journal_mode = OFF", "synchronous = OFF", "cache_size = -500000"):
            db.execute(f"PRAGMA {setting}")
        db.execute("BEGIN")
        indexes = db.execute(
            "SELECT name, sql FROM sqlite_schema WHERE type = 'index' AND sql NOT LIKE 'CREATE UNIQUE%'"
        ).fetchall()
        for name, _ in indexes:
            db.execute(f'DROP INDEX "{name}"')
        yield db
        for _, sql in indexes:
            db.execute(sql)
        db.execute("COMMIT")
    with path.open("rb") as file:
        os.fsync(file)  # or the writing would still go on during the measurement


def multiply(
    db: sqlite3.Connection, originals: dict[str, list[tuple]], ids: Collection[str], copies: int
) -> None:
    """`originals` is from `rows_naming`. Tags are spread evenly, as real ids are."""
    renamed = re.compile(f"({'|'.join([*map(re.escape, ids), _DIGEST])})")
    db.execute("CREATE TEMP TABLE tags (tag TEXT)")
    step = 16**_TAG_LENGTH // copies
    db.executemany(
        "INSERT INTO tags VALUES (?)", ([f"{n * step:0{_TAG_LENGTH}x}"] for n in range(copies))
    )
    for table, rows in originals.items():
        serial = _serial_column(db, table)
        for row in rows:
            columns = [
                _copy_of(None if n == serial else value, renamed) for n, value in enumerate(row)
            ]
            copied = ", ".join(sql for sql, _ in columns)
            db.execute(  # a channel's own entry may name a thread, and there is only one of it
                f'INSERT OR IGNORE INTO "{table}" SELECT {copied} FROM tags',
                [value for _, values in columns for value in values],
            )
    db.execute("DROP TABLE tags")


def rows_naming(db: sqlite3.Connection, ids: Collection[str]) -> dict[str, list[tuple]]:
    return {
        table: [
            row
            for row in db.execute(f'SELECT * FROM "{table}"')
            if any(id_ in str(row) for id_ in ids)
        ]
        for table in _tables(db)
    }


def row_counts(db: sqlite3.Connection) -> dict[str, int]:
    return {t: db.execute(f'SELECT count(*) FROM "{t}"').fetchone()[0] for t in _tables(db)}


def _tables(db: sqlite3.Connection) -> list[str]:
    sql = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
    return [name for (name,) in db.execute(sql)]


def _serial_column(db: sqlite3.Connection, table: str) -> int | None:
    """The column that SQLite numbers by itself."""
    keys = db.execute("SELECT cid, type FROM pragma_table_info(?) WHERE pk", [table]).fetchall()
    return keys[0][0] if [kind for _, kind in keys] == ["INTEGER"] else None


def _copy_of(value: object, renamed: re.Pattern[str]) -> tuple[str, list[object]]:
    """An SQL expression over `tags`, and its parameters."""
    if not isinstance(value, str):
        return "?", [value]
    first, *rest = renamed.split(value)
    pieces = [id_[_TAG_LENGTH:] + text for id_, text in zip(rest[::2], rest[1::2], strict=True)]
    return "?" + " || tag || ?" * len(pieces), [first, *pieces]
