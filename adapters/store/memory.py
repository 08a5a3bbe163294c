"""What an account's rules remember."""

import json
from collections.abc import Callable
from itertools import chain
from typing import Any

from threadwise.adapters.store import locks, questions
from threadwise.adapters.store.codec import dump
from threadwise.adapters.store.database import Transaction, placeholders, value_rows
from threadwise.domain.routing.keys import digest, join_key, split_key
from threadwise.domain.routing.memory import Updates
from threadwise.domain.routing.slots import PAUSED, QUESTIONS

IS_PAUSE = "SUBSTR(key, 1, 7) = 'paused/'"
"""As the index of pauses has it."""

_MAX_KEY_BYTES = 1_000
_AT_ONCE = 32  # each size of statement is prepared anew


class StoredMemory:
    """An entry is read once, and updates gather until `save`."""

    def __init__(
        self,
        tx: Transaction,
        account: str,
        lock: Callable[[Transaction, str], None] = locks.account,
    ) -> None:
        self._tx = tx
        self._account = account
        self._known: dict[str, str | None] = {}
        self._changed: dict[str, str | None] = {}
        self._lock = lock

    def get(self, key: str, /) -> Any:
        if _asks_for_questions(key):  # never kept: this very transaction may close one
            return json.loads(read(self._tx, self._account, key) or "null")
        if (key := _fitting(key)) not in self._known:
            self._lock(self._tx, self._account)
            self._known[key] = read(self._tx, self._account, key)
        return None if (value := self._known[key]) is None else json.loads(value)

    def update(self, updates: Updates) -> None:
        for key, value in zip(map(_fitting, updates), updates.values(), strict=True):
            self._known[key] = self._changed[key] = None if value is None else dump(value)

    def save(self) -> None:
        tx, account, entries = self._tx, self._account, sorted(self._changed.items())
        for start in range(0, len(entries), _AT_ONCE):
            self._lock(tx, account)
            some = entries[start : start + _AT_ONCE]
            if gone := [key for key, value in some if value is None]:
                among = f"key IN ({placeholders(len(gone))})"
                tx.write(f"DELETE FROM memory WHERE account = ? AND {among}", account, *gone)
            if rows := [(account, key, value, tx.now) for key, value in some if value is not None]:
                tx.write(
                    f"""INSERT INTO memory VALUES {value_rows(len(rows), 4)} ON CONFLICT (account, key)
                        DO UPDATE SET value = excluded.value, updated_at = excluded.updated_at""",
                    *chain.from_iterable(rows),
                )


def read(tx: Transaction, account: str, key: str) -> str | None:
    if _asks_for_questions(key):
        return questions.open_questions(tx, account, *split_key(key)[1:])
    sql = "SELECT value FROM memory WHERE account = ? AND key = ?"
    return tx.value(sql, account, _fitting(key))  # type: ignore[no-any-return]


def pause_key(session: str) -> str:
    return _fitting(join_key(PAUSED.kind, session))


def is_paused(tx: Transaction, account: str, session: str) -> bool:
    return read(tx, account, pause_key(session)) is not None


def _asks_for_questions(key: str) -> bool:
    return key.startswith(f"{QUESTIONS.kind}/") and key.count("/") == len(QUESTIONS.parts)


def _fitting(key: str) -> str:
    """PostgreSQL limits the size of a key. That of a pause can still be told from the others."""
    if key.isascii() and len(key) <= _MAX_KEY_BYTES:
        return key
    return join_key(PAUSED.kind, digest(key)) if key.startswith(f"{PAUSED.kind}/") else digest(key)
