"""Whatever writes the answers."""

from collections.abc import AsyncIterator, Awaitable, Callable

from threadwise.domain.conversation.turn import File, Notice, Turn

Output = str | File | Notice

Agent = Callable[[Turn], AsyncIterator[Output] | Awaitable[Output | None]]
"""An async generator of outputs, or an async function that returns one. It may run twice a turn."""


class AgentError(Exception):
    """A failure whose message says it all, so it is logged without a traceback."""
