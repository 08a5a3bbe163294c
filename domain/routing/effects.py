"""The result of routing a message, in terms that name no platform.

Rules change nothing themselves. They read a `Memory`, and return the effects that should follow
and the entries to remember. The caller stores both together.
"""

from typing import Any

from attrs import evolve, field, frozen

from threadwise.domain.conversation.commands import HELP
from threadwise.domain.conversation.drafts import Letter
from threadwise.domain.conversation.turn import (
    Choice,
    Context,
    Conversation,
    Message,
    RemoteFile,
    Trigger,
)
from threadwise.domain.inputs.wire import Json
from threadwise.domain.routing.headings import Heading
from threadwise.domain.routing.memory import Updates
from threadwise.domain.routing.verdict import Decision

DEFAULT_AGENT = "default"
_COMMANDS = ("reset", "stop", "help", "pause", "resume")


@frozen(kw_only=True)
class Draft:
    """What a reviewer's question is about: the held job, and where it is shown."""

    job_id: str
    letter: Letter
    account: str
    address: Json
    hands_over: bool = False
    """It tells of the pause that its turn made, and so does not wait for that."""


@frozen(kw_only=True)
class Correction:
    """The turn's message is a reviewer's, at `address`. The answer is still to `asked`."""

    asked: Message
    address: Json
    hands_over: bool = False
    """As the draft that it corrects."""


@frozen(kw_only=True)
class Request:
    """A message for the agent, as it waits in its session's queue."""

    conversation: Conversation
    message: Message
    context: tuple[Context, ...] = ()
    remote_files: tuple[RemoteFile, ...] = ()
    overhears: tuple[str, ...] = ()
    """The scopes whose observations this turn is given."""
    takes_notes_of: str | None = None
    joins_thread: bool = False
    """The thread is older than this message, so a new session should read it first."""
    trigger: Trigger = "message"
    choice: Choice | None = None
    timers_in_a_row: int = 0
    """Turns since the last that a person caused."""
    gather_seconds: float = 0
    """It waits that long for more from its sender."""
    earlier_parts: int = 0
    """So many messages were gathered into it."""
    parts: tuple[Message, ...] = ()
    """Once it is claimed: each of those, and then its own."""
    agent: str = DEFAULT_AGENT
    draft: Draft | None = None
    correction: Correction | None = None
    quoted_files: tuple[RemoteFile, ...] = ()
    """Those of the messages that it points at."""

    @property
    def asked(self) -> Message:
        """The message of the person who gets the answer."""
        return self.correction.asked if self.correction else self.message


@frozen(kw_only=True)
class Ask:
    """Queue a turn. `address` says where its answer goes; only the platform's rules read it."""

    session: str
    address: Json
    request: Request
    notice_if_busy: str = ""
    not_before: float = 0.0
    may_pause: bool = False
    """In a gateway, its sender may `!pause` and `!resume` the session."""


@frozen(kw_only=True)
class Say:
    """Post a notice at once, beside whatever the session is doing."""

    session: str
    address: Json
    text: str
    error: str | None = None
    """Operators and reviewers are told of it as a failure."""


@frozen(kw_only=True)
class Reset:
    """Forget the session's history, after the turns that are already queued."""

    session: str
    address: Json


@frozen(kw_only=True)
class Stop:
    """Cancel the session's turns, and withdraw what it waits for."""

    session: str
    address: Json
    also_of: tuple[str, str] | None = None
    """A sender and a channel: their turns there go too, in whichever session."""


@frozen(kw_only=True)
class Choose:
    """Close an open question, and queue the turn that follows. Only a store that keeps questions
    gets this. Without an `address`, the turn answers where the question was asked."""

    question_id: str
    option: str
    message: Message
    at: float
    address: Json | None = None
    remote_files: tuple[RemoteFile, ...] = ()
    is_review: bool = False
    context: tuple[Context, ...] = ()
    quoted_files: tuple[RemoteFile, ...] = ()


@frozen
class Pause:
    """Stop the session's turns, and keep their messages. See pauses.py for the rest."""

    session: str


@frozen
class Resume:
    """Let go what waited for the session."""

    session: str


@frozen(kw_only=True)
class SentByHand:
    """A person has sent the draft that `question_id` is about, as `text` and under `message_id`."""

    question_id: str
    session: str
    message_id: str
    text: str


@frozen(kw_only=True)
class Observe:
    """Keep a line for later turns that overhear `scope`."""

    scope: str
    line: Context


@frozen(kw_only=True)
class Note:
    """Keep a remark for the next turn in `scope` that reaches the agent. It replaces its `kind`,
    and with no text only takes that back."""

    scope: str
    kind: str
    text: str


@frozen(kw_only=True)
class Amend:
    """Change the text of a message that was observed or still waits, if `sender` wrote it."""

    message_id: str
    sender: str
    text: str
    whole_text: str | None = None
    """For a turn that still waits; `text` is cut to the length of a line of context."""


@frozen(kw_only=True)
class Retract:
    """Forget a message, and drop its turn unless that is running."""

    message_id: str


@frozen(kw_only=True)
class Bounce:
    """Record that what a job delivered came back."""

    job_id: str


Effect = (
    Ask | Say | Reset | Stop | Choose | Pause | Resume | SentByHand
    | Observe | Note | Amend | Retract | Bounce
)  # fmt: skip
"""What a store does about a routed message."""


def command_in(text: str) -> str | None:
    """The command that a message consists of."""
    word = text.strip().lower()
    return word[1:] if word.startswith(("!", "/")) and word[1:] in _COMMANDS else None


def command_or(ask: Ask, also_stops: tuple[str, str] | None = None) -> Effect:
    """The command that the message consists of, if any but a pause's; otherwise the turn itself."""
    match command_in(ask.request.message.text):
        case "reset":
            return Reset(session=ask.session, address=ask.address)
        case "stop":
            return Stop(session=ask.session, address=ask.address, also_of=also_stops)
        case "help":
            return Say(session=ask.session, address=ask.address, text=HELP)
        case _:
            return ask


@frozen(kw_only=True)
class Routed:
    """Everything that was decided about one inbound event. `facts` never holds its text."""

    id: str
    sender: str
    channel: str
    decision: Decision
    thread: str | None = None
    """The thread that it is in, or that its answer starts."""
    session: str | None = None
    facts: Json = field(factory=dict)
    effects: tuple[Effect, ...] = ()
    remember: Updates = field(factory=dict)
    warning: str = ""
    """Something that the operator should look into."""
    heading: Heading | None = field(default=None, eq=False, repr=False)
    """For the inspector. Of an ignored event, none of the sender's words are stored."""

    def noting(self, **facts: Any) -> "Routed":
        """With those of these facts that are not empty."""
        present = {name: value for name, value in facts.items() if value}
        return evolve(self, facts=self.facts | present) if present else self
