"""Whatever writes the answers."""

from collections.abc import AsyncIterator, Awaitable, Callable

from threadwise.domain.conversation.turn import File, Notice, React, Turn
from threadwise.domain.conversation.wishes import Later, Question, State

Output = str | File | Notice | React | State | Question | Later

Agent = Callable[[Turn], AsyncIterator[Output] | Awaitable[Output | None]]
"""An async generator of outputs, or an async function that returns one. It may run twice a turn."""


class AgentError(Exception):
    """A failure whose message says it all, so it is logged without a traceback."""


class AgentRefused(AgentError):
    """Asking again would change nothing, so the turn fails at once."""


class AgentAway(AgentError):
    """Raise it if the agent cannot answer just now. The turn waits, and uses up no attempt."""

    def __init__(
        self, message: str, retry_after_seconds: float | None = None, *, was_reached: bool = True
    ) -> None:
        super().__init__(message)
        self.retry_after_seconds = retry_after_seconds
        self.was_reached = was_reached
        """False if it is certain that the agent did not get the turn."""
