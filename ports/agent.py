"""Whatever writes the answers."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextvars import ContextVar
from typing import Protocol, runtime_checkable

from threadwise.domain.conversation.turn import File, Notice, React, Turn
from threadwise.domain.conversation.wishes import HandOver, Later, Question, State

Output = str | File | Notice | React | State | Question | Later | HandOver

Agent = Callable[[Turn], AsyncIterator[Output] | Awaitable[Output | None]]
"""An async generator of outputs, or an async function that returns one. It may run twice a turn."""

is_shutting_down: ContextVar[Callable[[], bool]] = ContextVar("shutdown", default=lambda: False)
"""Not public yet: tells a cancelled agent that its turn was not stopped, and is left for later."""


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


@runtime_checkable
class HasApprovers(Protocol):
    """Optional, and not public yet: who decides an agent's questions, unless they say."""

    @property
    def approvers(self) -> tuple[str, ...]:
        """As `allow` takes them. On each account, those count that name someone there."""


@runtime_checkable
class RunsPrograms(Protocol):
    """Optional, and not public yet: whoever may talk to this agent may have a shell."""

    @property
    def argv(self) -> tuple[str, ...]: ...


@runtime_checkable
class HoldsQuestions(Protocol):
    """Optional, and not public yet: an agent whose questions last only while it waits in a process.

    One that it no longer holds is withdrawn, and a turn follows as if it had expired. Only the
    gateway that listens to an account runs its turns, so a choice reaches the process that asked.
    """

    def held(self) -> Mapping[str, str]:
        """The ids of the turns that asked, from before they yield the question, with their sessions."""

    def let_go(self, question_id: str) -> None:
        """No choice will come."""
