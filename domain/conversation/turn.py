"""What an agent receives and what it may yield."""

from typing import Any, Literal

from attrs import field, frozen
from attrs.validators import instance_of

from threadwise.domain.inputs.wire import Json


@frozen
class File:
    """A file, to or from a person. `resend` attaches it although a mail thread already has it."""

    name: str = field(validator=instance_of(str))
    data: bytes = field(validator=instance_of(bytes), repr=False)
    media_type: str = field(default="application/octet-stream", validator=instance_of(str))
    resend: bool = field(default=False, kw_only=True, validator=instance_of(bool))


@frozen(kw_only=True)
class RemoteFile:
    """A file that is still on the server. It is fetched only if its message reaches the agent."""

    name: str
    media_type: str
    source: Json


@frozen
class Notice:
    """A status line such as "Searching". It is shown in chat, but never mailed or remembered."""

    text: str = field(validator=instance_of(str))


@frozen
class React:
    """An emoji on the message that is being answered. Nothing happens on mail."""

    emoji: str = field(validator=instance_of(str))


@frozen(kw_only=True)
class Message:
    """The message to answer: only its new text, without the leading mention or trailing quotes."""

    id: str
    sender: str
    sender_name: str
    text: str
    files: tuple[File, ...] = ()
    sent_at: str | None = None
    """In UTC, as "2026-03-02T10:15:00Z", if the platform says."""
    to: tuple[str, ...] = ()
    cc: tuple[str, ...] = ()


@frozen(kw_only=True)
class Conversation:
    """Where the message was written. `title` is the room's name or the mail's subject."""

    id: str
    title: str
    kind: Literal["channel", "direct"]
    title_is_subject: bool = False
    """The sender wrote the title with the message, so it may hold the question."""


@frozen(kw_only=True)
class Context:
    """Something that was not said to the bot but helps it to answer."""

    kind: Literal["ambient", "thread", "quote", "note", "reaction"]
    text: str
    id: str = ""
    sender: str = ""
    sender_name: str = ""
    untrusted: bool = False


@frozen(kw_only=True)
class HistoryEntry:
    """An earlier message of the session, with the context that came with it."""

    role: Literal["user", "assistant"]
    text: str
    sender_name: str = ""
    context: tuple[Context, ...] = ()


@frozen(kw_only=True)
class Choice:
    """What became of a `Question`. If it has expired, all but `data` are None."""

    option: str | None = None
    by: str | None = None
    by_name: str | None = None
    data: Any = None


Trigger = Literal["message", "choice", "timer"]
"""What a turn follows."""


@frozen(kw_only=True)
class Turn:
    """One request to the agent. `id` stays the same when it is run again; `attempt` counts up."""

    id: str
    attempt: int
    session: str
    platform: str
    account: str
    conversation: Conversation
    message: Message
    context: tuple[Context, ...] = ()
    history: tuple[HistoryEntry, ...] = ()
    trigger: Trigger = "message"
    state: Any = None
    choice: Choice | None = None
    missed: int = 0
    """So many of the last entries of `history` are newer than `state`."""
