"""A job as a gateway holds it, and the changes that it asks the store to make."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

from attrs import frozen

from threadwise.domain.conversation.answer import Answer
from threadwise.domain.conversation.turn import Context, HistoryEntry
from threadwise.domain.conversation.wishes import State
from threadwise.domain.delivery.steps import Step
from threadwise.domain.inputs.wire import Json
from threadwise.domain.routing.effects import DEFAULT_AGENT, Request
from threadwise.domain.routing.memory import Memory, Updates

Ending = Literal["done", "failed", "cancelled"]
"""How a job ended."""
Claimable = Literal["any", "without_agent", "untried_sends"]
"""The jobs that a claim may take."""
Renewal = Literal["kept", "stop", "lost"]
"""What became of a lease. "stop" is kept, but the turn should be stopped."""


@frozen(kw_only=True)
class Job:
    """A claimed turn or send. It needs the agent as long as `answer` is None."""

    id: str
    fence: int
    account: str
    session: str | None
    message_id: str | None
    """The message that caused it. A send has none."""
    address: Json
    request: Request | None
    answer: Answer | None
    error: str | None
    """Why it failed, if `answer` is only the notice that says so, or if it could not be read."""
    attempt: int
    strikes: int
    """The attempts that count towards the limit: all but those that a shutdown interrupted."""
    stop_requested: bool
    steps: tuple[Step, ...]
    history: tuple[HistoryEntry, ...]
    observed: tuple[Context, ...]
    """What was overheard before the message, and not yet given to this session."""
    notes: tuple[Context, ...]
    is_new_session: bool
    state: Any = None
    pending: int = 0
    """The session's timers and open questions."""
    missed: int = 0
    """So many of the last entries of `history` are newer than `state`."""

    @property
    def agent(self) -> str:
        return self.request.agent if self.request else DEFAULT_AGENT


@frozen
class Claims:
    """The jobs that one `claim` took."""

    jobs: Sequence[Job]
    wait_seconds: float | None
    """Until the next job is due."""


@frozen(kw_only=True)
class NewQuestion:
    """A question as routing needs it. `channel` and `thread` say where answers are given."""

    options: tuple[str, ...]
    who: tuple[str, ...]
    channel: str
    thread: str


@frozen(kw_only=True)
class Timer:
    """A turn to come. That of a `question` is its expiry, and has the id of the job that asked."""

    id: str
    seconds: float
    address: Json
    request: Request
    question: NewQuestion | None = None


@frozen
class Answered:
    """The agent's part is over. `said` is added to the session's history."""

    answer: Answer
    said: Sequence[HistoryEntry] = ()
    error: str | None = None
    state: State | None = None
    timers: tuple[Timer, ...] = ()
    """Only a store that keeps timers gets these two."""


@frozen
class Stepped:
    """A new step, or one that replaces the step with its key."""

    decide: Callable[[Memory], tuple[Step, Updates]]


@frozen
class Postponed:
    """The job is given back, and its lane stays blocked. `pardon` takes back this attempt's strike."""

    seconds: float
    fault: str | None = None
    pardon: bool = False
    was_unasked: bool = False
    """The agent never got it, so the attempt need not be counted either."""


@frozen
class Ended:
    """The next job in the lane may go. A failed one keeps all that a retry needs."""

    ending: Ending
    error: str | None = None


Change = Answered | Stepped | Postponed | Ended
"""What `advance` stores about a job."""
