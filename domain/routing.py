"""The result of routing a message, in terms that name no platform.

Rules change nothing themselves. They read a `Memory`, and return the effects that should follow
and the entries to remember. The caller stores both together.
"""

from collections.abc import Mapping
from typing import Any, Protocol

from attrs import evolve, field, frozen

from threadwise.domain.turn import Context, Conversation, Message
from threadwise.domain.verdict import Decision

Json = dict[str, Any]
Updates = Mapping[str, Any]
"""Entries to write into the memory. Values are plain JSON; None forgets the entry."""


class Memory(Protocol):
    """What an account's rules asked to remember. A dict will do."""

    def get(self, key: str, /) -> Any: ...


@frozen(kw_only=True)
class RemoteFile:
    """A file that is still on the server. It is fetched only if its message reaches the agent."""

    name: str
    media_type: str
    source: Json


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


@frozen(kw_only=True)
class Target:
    """Where a send that answers nothing should go, as its caller names it."""

    to: str | None = None
    thread: str | None = None
    reply_to: str | None = None
    session: str | None = None
    subject: str | None = None
    send_id: str = ""
    """Unique to this send."""

    @property
    def post(self) -> str | None:
        """The message that decides the thread. A recorded thread wins over a `reply_to`."""
        return self.thread or self.reply_to


@frozen
class Fold:
    """Sends with the same key are joined while they keep coming."""

    key: str
    idle_seconds: float
    max_wait_seconds: float

    def due_at(self, first_at: float, latest_at: float) -> float:
        return min(latest_at + self.idle_seconds, first_at + self.max_wait_seconds)


@frozen(kw_only=True)
class Destination:
    """A resolved target. `session` is None while no conversation exists there yet."""

    address: Json
    session: str | None
    fold: Fold | None = None
    remember: Updates = field(factory=dict)


class UnknownTarget(LookupError):
    """The target names no conversation, or more than one."""
