"""What an account's rules remember."""

import json
from typing import Any

from attrs import frozen

from threadwise.adapters.store.codec import dump
from threadwise.adapters.store.database import Transaction
from threadwise.domain.routing.keys import digest
from threadwise.domain.routing.memory import Updates

_MAX_KEY_BYTES = 1_000


@frozen
class StoredMemory:
    tx: Transaction
    account: str

    def get(self, key: str, /) -> Any:
        value = self.tx.value(
            "SELECT value FROM memory WHERE account = ? AND key = ?", self.account, _fitting(key)
        )
        return None if value is None else json.loads(value)

    def update(self, updates: Updates) -> None:
        for key, value in zip(map(_fitting, updates), updates.values(), strict=True):
            if value is None:
                self.tx.run("DELETE FROM memory WHERE account = ? AND key = ?", self.account, key)
            else:
                self.tx.run(
                    """INSERT INTO memory VALUES (?, ?, ?, ?) ON CONFLICT (account, key)
                       DO UPDATE SET value = excluded.value, updated_at = excluded.updated_at""",
                    *(self.account, key, dump(value), self.tx.now),
                )


def _fitting(key: str) -> str:
    """PostgreSQL limits the size of a key."""
    return key if key.isascii() and len(key) <= _MAX_KEY_BYTES else digest(key)
