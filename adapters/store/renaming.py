"""Carrying an account's state over to another name. The rules are in audit/renaming.py."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from threadwise.adapters.store.codec import UNDECODABLE, dump
from threadwise.adapters.store.database import Transaction
from threadwise.adapters.store.memory import pause_key
from threadwise.adapters.store.queue import OPEN
from threadwise.adapters.store.schema import TABLES
from threadwise.domain.audit.renaming import Renaming, StoredAccount, obstacle
from threadwise.ports.store import StoreError

_WITH_ACCOUNT = [table for table in TABLES if table not in ("accounts", "steps", "files")]
_KEY_COLUMNS = {
    "messages": "session",
    "sessions": "key",
    "history": "session",
    "observed": "scope",
    "notes": "scope",
    "jobs": "session",
    "states": "session",
    "timers": "session",
    "questions": "session",
}
# What else makes a row unique, and whose row stays if both names have it. The vault goes with the
# cursor, since it holds the device to which the skipped messages were encrypted.
_SHARED = {
    "vault": (["key"], "earlier"),
    "messages": (["id"], "earlier"),
    "memory": (["key"], "later"),
    "sessions": (["key"], "later"),
    "notes": (["scope", "kind"], "later"),
    "states": (["session", "agent"], "later"),
}


def stored_accounts(tx: Transaction, *, is_shared: bool) -> list[StoredAccount]:
    """A seat in a state that is not shared tells nothing: it is taken for good."""
    rows = tx.rows(
        f"""SELECT name, heard_at, seated IS NOT NULL AND held_until > ?,
                COALESCE(began_at, heard_at),
                (SELECT COUNT(*) FROM jobs WHERE {OPEN} AND account = accounts.name)
                    + (SELECT COUNT(*) FROM jobs WHERE state = 'held' AND account = accounts.name),
                (SELECT COUNT(*) FROM timers WHERE fired_at IS NULL AND account = accounts.name)
            FROM accounts WHERE heard_at IS NOT NULL ORDER BY name""",
        tx.now,
    )
    return [
        StoredAccount(
            name=name,
            heard_at=heard_at,
            is_served=is_shared and bool(is_seated),
            began_at=began_at,
            unfinished=unfinished,
            later=later,
        )
        for name, heard_at, is_seated, began_at, unfinished, later in rows
    ]


def rename(tx: Transaction, old: str, new: str, retention_days: float, *, is_shared: bool) -> bool:
    """Returns whether the new name had a state, which is now one with the old."""
    if is_shared:
        _refuse_while_served(tx, old, new)
    stored = {each.name: each for each in stored_accounts(tx, is_shared=is_shared)}
    if old not in stored:
        raise StoreError(f"the state has no account {old!r}, only: {', '.join(stored) or 'none'}")
    earlier, later = old, new
    if new in stored:
        earlier, later = sorted((old, new), key=lambda name: stored[name].heard_at)
        if problem := obstacle(stored[earlier], stored[later], retention_days):
            raise StoreError(f"nothing was renamed: {problem}")
    renaming = Renaming(old, new, _sessions(tx, old))
    _rewrite_memory(tx, renaming)
    for table, (columns, stays) in _SHARED.items():
        kept, dropped = (earlier, later) if stays == "earlier" else (later, earlier)
        _drop_shared(tx, table, columns, kept, dropped)
    tx.write("DELETE FROM accounts WHERE name = ?", later)
    tx.write("UPDATE accounts SET name = ? WHERE name = ?", new, earlier)
    for table in _WITH_ACCOUNT:
        tx.write(f"UPDATE {table} SET account = ? WHERE account = ?", new, old)
    _rewrite_keys(tx, renaming)
    return new in stored


def _refuse_while_served(tx: Transaction, *names: str) -> None:
    if name := tx.value(
        f"""SELECT name FROM accounts WHERE name IN (?, ?) AND seated IS NOT NULL AND held_until > ?
            UNION SELECT account FROM jobs
            WHERE {OPEN} AND state = 'running' AND account IN (?, ?) AND due_at > ?""",
        *(*names, tx.now, *names, tx.now),
    ):
        raise StoreError(
            f"a gateway is serving {name!r}; stop it first. A killed one counts for 10 seconds"
        )


def _sessions(tx: Transaction, account: str) -> set[str]:
    return {
        key
        for table, column in _KEY_COLUMNS.items()
        for (key,) in tx.rows(
            f"SELECT DISTINCT {column} FROM {table} WHERE {_under(column, account)}", f"{account}/"
        )
    }


def _under(column: str, account: str) -> str:
    """LIKE would take the `_` in a name for any letter, and SQLite's ignores case."""
    return f"SUBSTR({column}, 1, {len(account) + 1}) = ?"


def _drop_shared(tx: Transaction, table: str, columns: list[str], kept: str, dropped: str) -> None:
    def compared(account: str) -> str:
        return ", ".join(
            f"SUBSTR({each}, {len(account) + 1})" if each == _KEY_COLUMNS.get(table) else each
            for each in columns
        )

    tx.write(
        f"""DELETE FROM {table} WHERE account = ? AND ({compared(dropped)})
            IN (SELECT {compared(kept)} FROM {table} WHERE account = ?)""",
        *(dropped, kept),
    )


def _rewrite_memory(tx: Transaction, renaming: Renaming) -> None:
    # The key of a long session's pause is a digest.
    pauses = {pause_key(each): pause_key(renaming.key(each)) for each in renaming.sessions}
    for key, text in tx.rows("SELECT key, value FROM memory WHERE account = ?", renaming.old):
        with suppress(*UNDECODABLE):  # a damaged row is carried over as it is
            value = json.loads(text)
            entry = pauses.get(key) or renaming.memory_key(key, value), renaming.within(value)
            if entry != (key, value):
                sql = "UPDATE memory SET key = ?, value = ? WHERE account = ? AND key = ?"
                tx.write(sql, entry[0], dump(entry[1]), renaming.old, key)


def _rewrite_keys(tx: Transaction, renaming: Renaming) -> None:
    """In every account's rows: the chat in which drafts are reviewed names a mailbox's sessions."""
    old, new, quotes = renaming.old, renaming.new, renaming.quotes()
    for table, column in _KEY_COLUMNS.items():
        renamed = f"CAST(? AS TEXT) || SUBSTR({column}, {len(old) + 1})"
        sql = f"UPDATE {table} SET {column} = {renamed} WHERE {_under(column, old)}"
        tx.write(sql, new, f"{old}/")
    for (scope,) in tx.rows("SELECT DISTINCT scope FROM observed"):
        if scope in quotes:
            tx.write("UPDATE observed SET scope = ? WHERE scope = ?", quotes[scope], scope)
    for job_id, lane in tx.rows("SELECT id, lane FROM jobs WHERE lane LIKE ?", f"%{old}%"):
        tx.write("UPDATE jobs SET lane = ? WHERE id = ?", renaming.lane(lane), job_id)
    for table in ("jobs", "timers"):
        _rewrite_json(tx, table, "address", old, renaming.within)
        _rewrite_json(tx, table, "request", old, lambda it: renaming.request(it, quotes))


def _rewrite_json(
    tx: Transaction, table: str, column: str, mentioning: str, change: Callable[[Any], Any]
) -> None:
    sql = f"SELECT id, {column} FROM {table} WHERE {column} LIKE ?"
    for row_id, text in tx.rows(sql, f"%{mentioning}%"):
        with suppress(*UNDECODABLE):
            if (changed := change(value := json.loads(text))) != value:
                tx.write(f"UPDATE {table} SET {column} = ? WHERE id = ?", dump(changed), row_id)
