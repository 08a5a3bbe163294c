"""The other side of an account."""

import asyncio
from typing import Protocol

from threadwise.ports.transport import Account

PATIENCE_SECONDS = 60


class Peer(Protocol):
    """A fresh account for the bot, and an allowed person who talks to it in a place with threads."""

    @property
    def account(self) -> Account:
        """The bot's."""

    async def say(self, text: str, thread: str | None = None) -> str:
        """Address the bot, in a new thread or in the one with that root. Returns the message's id."""

    async def answers(self) -> list[tuple[str | None, str]]:
        """The thread root and the latest text of each message from the bot, oldest first."""


async def answers(peer: Peer, count: int) -> list[tuple[str | None, str]]:
    async with asyncio.timeout(PATIENCE_SECONDS):
        while len(found := await peer.answers()) < count:
            await asyncio.sleep(0.02)
    return found
