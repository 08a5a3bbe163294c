"""mautrix's crypto store, with what must last written to the account's vault.

The device's keys, Olm sessions and received room keys last. Device lists and the bot's own room
keys do not: after a restart it asks for the first and makes new ones of the second.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from typing import Any

from mautrix.crypto import InboundGroupSession, MemoryCryptoStore, OlmAccount, Session
from mautrix.types import (
    CrossSigner,
    CrossSigningUsage,
    IdentityKey,
    RoomID,
    SessionID,
    SigningKey,
    TOFUSigningKey,
    UserID,
)

from threadwise.domain.inputs.wire import Json
from threadwise.domain.routing.keys import digest
from threadwise.ports.transport import Vault

# The state is protected by its permissions; a passphrase kept beside it would add nothing.
_PICKLE = "threadwise"
_OLM_SESSIONS_PER_DEVICE = 10
_REMEMBERED_INDICES = 1_000


class KeyStore(MemoryCryptoStore):
    def __init__(self, vault: Vault, user_id: str, device_id: str) -> None:
        super().__init__(user_id, _PICKLE)
        self._vault = vault
        self._device = digest(user_id, device_id)
        self._held_back: Json | None = None

    @asynccontextmanager
    async def room_keys_first(self) -> AsyncIterator[None]:
        """An Olm message decrypts only once, so its room key is stored before the ratchet is."""
        held_back: Json = {}
        self._held_back = held_back
        try:
            yield
        finally:
            self._held_back = None
        for slot, value in held_back.items():
            await self._vault.save(slot, value)

    async def _save_ratchet(self, slot: str, value: object) -> None:
        if self._held_back is None:
            await self._vault.save(slot, value)
        else:
            self._held_back[slot] = value

    async def get_account(self) -> Any:
        saved = await self._vault.load(f"olm-account {self._device}")
        return saved and OlmAccount.from_pickle(saved["pickle"].encode(), _PICKLE, saved["shared"])

    async def put_account(self, account: OlmAccount) -> None:
        saved = {"pickle": account.pickle(_PICKLE).decode(), "shared": account.shared}
        await self._save_ratchet(f"olm-account {self._device}", saved)

    async def get_sessions(self, key: IdentityKey) -> list[Session]:
        """The one used last comes last."""
        if key not in self._olm_sessions:
            pickles = await self._vault.load(f"olm {self._device} {digest(key)}") or []
            now = datetime.now(UTC)
            self._olm_sessions[key] = [
                Session.from_pickle(p.encode(), _PICKLE, now) for p in pickles
            ]
        return list(self._olm_sessions[key])

    async def has_session(self, key: IdentityKey) -> bool:
        return bool(await self.get_sessions(key))

    async def get_latest_session(self, key: IdentityKey) -> Session | None:
        return next(reversed(await self.get_sessions(key)), None)

    async def update_session(self, key: IdentityKey, session: Session) -> None:
        others = [other for other in await self.get_sessions(key) if other.id != session.id]
        sessions = self._olm_sessions[key] = [*others, session][-_OLM_SESSIONS_PER_DEVICE:]
        pickles = [each.pickle(_PICKLE).decode() for each in sessions]
        await self._save_ratchet(f"olm {self._device} {digest(key)}", pickles)

    add_session = update_session

    async def put_group_session(
        self,
        room_id: RoomID,
        sender_key: IdentityKey,
        session_id: SessionID,
        session: InboundGroupSession,
    ) -> None:
        slot = _room_key_slot(room_id, session_id)
        saved = await self._vault.load(slot) or {"seen": {}}
        if session.first_known_index < saved.get("first_index", 2**32):
            key = {
                "key": session.export_session(session.first_known_index),
                "first_index": session.first_known_index,
            }
            await self._vault.save(slot, saved | key, expires=True)

    async def room_key(self, room_id: str, session_id: str) -> Json | None:
        saved: Json | None = await self._vault.load(_room_key_slot(room_id, session_id))
        return saved

    async def is_first_use(self, room_id: str, session_id: str, index: int, event_id: str) -> bool:
        """False for a replay: the same ciphertext under another event id."""
        saved = await self.room_key(room_id, session_id) or {"seen": {}}
        if str(index) not in saved["seen"]:
            seen = [*saved["seen"].items(), (str(index), digest(event_id)[:12])]
            saved["seen"] = dict(seen[-_REMEMBERED_INDICES:])
            await self._vault.save(_room_key_slot(room_id, session_id), saved, expires=True)
        return bool(saved["seen"][str(index)] == digest(event_id)[:12])

    def forget_devices(self, user_id: str) -> None:
        self._devices.pop(UserID(user_id), None)

    # The two that follow raise in mautrix 0.21 when a user resets their cross-signing.
    async def put_cross_signing_key(
        self, user_id: UserID, usage: CrossSigningUsage, key: SigningKey
    ) -> None:
        self._cross_signing_keys.setdefault(user_id, {})[usage] = TOFUSigningKey(key=key, first=key)

    async def drop_signatures_by_key(self, signer: CrossSigner) -> int:
        return len(self._signatures.pop(signer, {}))


def _room_key_slot(room_id: str, session_id: str) -> str:
    return f"room-key {digest(room_id, session_id)}"
