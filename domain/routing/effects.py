"""The result of routing a message, in terms that name no platform.

Rules change nothing themselves. They read a `Memory`, and return the effects that should follow
and the entries to remember. The caller stores both together.
"""

from typing import Any

from attrs import evolve, field, frozen

from threadwise.domain.conversation.commands import HELP
from threadwise.domain.conversation.turn import Context, Conversation, Message, RemoteFile
from threadwise.domain.inputs.wire import Json
from threadwise.domain.routing.memory import Updates
from threadwise.domain.routing.verdict import Decision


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


@frozen(kw_only=True)
class Ask:
    """Queue a turn. `address` says where its answer goes; only the platform's rules read it."""

    session: str
    address: Json
    request: Request
    notice_if_busy: str = ""
    not_before: float = 0.0


@frozen(kw_only=True)
class Say:
    """Post a notice at once, beside whatever the session is doing."""

    session: str
    address: Json
    text: str


@frozen(kw_only=True)
class Reset:
    """Forget the session's history, after the turns that are already queued."""

    session: str
    address: Json


@frozen(kw_only=True)
class Stop:
    """Cancel the session's running turn."""

    session: str
    address: Json


@frozen(kw_only=True)
class Observe:
    """Keep a line for later turns that overhear `scope`."""

    scope: str
    line: Context


@frozen(kw_only=True)
class Note:
    """Keep a remark for the next turn in `scope` that reaches the agent. It replaces its `kind`."""

    scope: str
    kind: str
    text: str


@frozen(kw_only=True)
class Amend:
    """Change the text of an observed message, if `sender` wrote it."""

    message_id: str
    sender: str
    text: str


@frozen(kw_only=True)
class Retract:
    """Forget an observed message, and drop its turn if that has not started."""

    message_id: str


@frozen(kw_only=True)
class Bounce:
    """Record that what a job delivered came back."""

    job_id: str


Effect = Ask | Say | Reset | Stop | Observe | Note | Amend | Retract | Bounce
"""What a store does about a routed message."""


def command_or(ask: Ask) -> Effect:
    """The command that the message consists of, if any; otherwise the turn itself."""
    text = ask.request.message.text.strip()
    match text[1:].lower() if text.startswith(("!", "/")) else None:
        case "reset":
            return Reset(session=ask.session, address=ask.address)
        case "stop":
            return Stop(session=ask.session, address=ask.address)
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

    def noting(self, **facts: Any) -> "Routed":
        """With those of these facts that are not empty."""
        present = {name: value for name, value in facts.items() if value}
        return evolve(self, facts=self.facts | present) if present else self
