"""What the demo needs from each platform."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from typing import Protocol, TypeVar

from rich.text import Text
from rich.tree import Tree

from threadwise.ports.transport import TransportError

T = TypeVar("T")

PASSWORD = "demo-password"

_LONG_ID = re.compile(r"([\w-]{6})[\w-]{14,}")


class Scene(Protocol):
    title: str
    table: str
    """The bot's account, as TOML."""
    login: str
    """How to join in with a client."""

    async def play(self) -> list[Tree]:
        """Hold a conversation as other people, and draw it as the server has it."""


async def eventually(what: str, probe: Callable[[], Awaitable[T | None]]) -> T:
    for _ in range(600):
        if found := await probe():
            return found
        await asyncio.sleep(0.1)
    raise TransportError(f"the demo waited in vain for {what}")


def line(speaker: str, text: str, *details: str) -> Text:
    """A message. The session key that ends the agent's answers joins the details."""
    text, _, session = text.partition("\n\nsession ")
    if session:
        details += ("session " + _LONG_ID.sub(r"\1…", session.strip().strip("`")),)
    colour = "bold green" if speaker.startswith("bot") else "bold cyan"
    return Text.assemble((speaker, colour), f"  {text}", *((f"\n{d}", "dim") for d in details if d))
