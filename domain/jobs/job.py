"""A job as a gateway holds it, and the changes that it asks the store to make."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

from attrs import frozen

from threadwise.domain.conversation.answer import Answer
from threadwise.domain.conversation.turn import Context, HistoryEntry
from threadwise.domain.conversation.wishes import State
from threadwise.domain.delivery.steps import Step
from threadwise.domain.inputs.wire import Json
from threadwise.domain.jobs.writes import Ending as Ending
from threadwise.domain.jobs.writes import NewJob
from threadwise.domain.routing.effects import DEFAULT_AGENT, Request
from threadwise.domain.routing.memory import Memory, Updates
from threadwise.domain.routing.pauses import Paused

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
    is_paused: bool = False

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
    account: str | None = None
    """That of a review. Any other question is asked on its job's."""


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
    pause: Paused | None = None
    """Only a store that keeps timers gets these three."""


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
    is_withheld: bool = False
    """Its notice was kept from the sender."""


Change = Answered | Stepped | Postponed | Ended
"""What `advance` stores about a job."""


@frozen
class Relayed:
    """A job for an account that may be another: a message for reviewers."""

    account: str
    job: NewJob


@frozen(kw_only=True)
class Submission:
    """The job's frozen answer and address, the question about them, and the job that asks it."""

    answer: Answer
    address: Json
    question: Timer
    showing: Relayed


@frozen
class Held:
    """The job leaves its lane, and nothing but a reviewer's choice brings it back."""

    decide: Callable[[Memory], Submission]


AnyChange = Change | Relayed | Held
"""Only a store that keeps timers gets the last two."""
