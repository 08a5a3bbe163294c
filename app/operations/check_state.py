"""The gateway's state as a check sees it."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any

from attrs import define, field

from threadwise.app.config.registry import StoreSettings
from threadwise.app.runtime.connection import AccountVault
from threadwise.ports.checks import Finding
from threadwise.ports.clock import Clock
from threadwise.ports.store import Store
from threadwise.ports.transport import Vault


@define
class ScratchVault:
    """It reads through to the gateway's vault. What is saved stays here."""

    beneath: Vault | None = None
    _saved: dict[str, Any] = field(factory=dict)

    async def load(self, key: str) -> Any:
        if key in self._saved or self.beneath is None:
            return self._saved.get(key)
        return await self.beneath.load(key)

    async def save(self, key: str, value: Any, *, expires: bool = False) -> None:
        self._saved[key] = value


class StateCheck:
    """`vault` waits for `check`, which opens the store if there is one."""

    def __init__(self, settings: StoreSettings | None, clock: Clock) -> None:
        self._settings = settings
        self._clock = clock
        self._store: Store | None = None
        self._is_settled = asyncio.Event()

    async def check(self) -> AsyncIterator[Finding]:
        try:
            if self._settings:
                finding, self._store = await self._settings.check(self._clock)
                yield finding
        finally:
            self._is_settled.set()

    async def vault(self, account: str) -> Vault:
        await self._is_settled.wait()
        return AccountVault(self._store, account) if self._store else ScratchVault()

    async def close(self) -> None:
        if self._store:
            await self._store.close()
