"""What an account's rules remember."""

import json
from typing import Any

from attrs import frozen

from threadwise.adapters.store.codec import dump
from threadwise.adapters.store.database import Transaction
from threadwise.domain.routing import Updates


@frozen
class StoredMemory:
    tx: Transaction
    account: str

    def get(self, key: str, /) -> Any:
        value = self.tx.value(
            "SELECT value FROM memory WHERE account = ? AND key = ?", self.account, key
        )
        return None if value is None else json.loads(value)

    def update(self, updates: Updates) -> None:
        for key, value in updates.items():
            if value is None:
                self.tx.run("DELETE FROM memory WHERE account = ? AND key = ?", self.account, key)
            else:
                self.tx.run(
                    """INSERT INTO memory VALUES (?, ?, ?, ?) ON CONFLICT (account, key)
                       DO UPDATE SET value = excluded.value, updated_at = excluded.updated_at""",
                    *(self.account, key, dump(value), self.tx.now),
                )
