"""What the vault holds about drafts, since one process may put them and another watch them."""

import asyncio

from attrs import asdict

from threadwise.adapters.email.folders import Status
from threadwise.domain.routing.keys import digest
from threadwise.ports.transport import Vault

_WATCHED = "drafts"


class DraftNotes:
    def __init__(self, vault: Vault) -> None:
        self._vault = vault
        self._changing = asyncio.Lock()

    async def note_try(self, message_id: str, before: Status | None) -> None:
        """None takes it back."""
        await self._vault.save(_try_key(message_id), before and asdict(before), expires=True)

    async def last_try(self, message_id: str) -> Status | None:
        saved = await self._vault.load(_try_key(message_id))
        return Status(**saved) if saved else None

    async def watched(self) -> dict[str, str | None]:
        """The drafts that should be in the folder, each with the `parent_key` of what it answers."""
        return dict(await self._vault.load(_WATCHED) or {})

    async def watch(self, message_id: str, in_reply_to: str | None) -> None:
        async with self._changing:
            watched = await self.watched() | {message_id: parent_key(in_reply_to)}
            await self._vault.save(_WATCHED, watched)

    async def unwatch(self, message_id: str) -> None:
        async with self._changing:
            if message_id in (watched := await self.watched()):
                del watched[message_id]
                await self._vault.save(_WATCHED, watched)


def parent_key(in_reply_to: str | None) -> str | None:
    """A digest, since `forget` does not reach the vault."""
    return digest(in_reply_to) if in_reply_to else None


def _try_key(message_id: str) -> str:
    return f"draft {digest(message_id)}"
