"""A chat message, reduced to what routing needs."""

from enum import StrEnum

from attrs import frozen

from threadwise.domain.routing import RemoteFile


class Author(StrEnum):
    """Who wrote a message. `AUTOMATIC` is for notices and system posts, which nobody answers."""

    PERSON = "person"
    SELF = "self"
    BOT = "bot"
    AUTOMATIC = "automatic"


@frozen(kw_only=True)
class ChatMessage:
    """A Matrix or Mattermost message. `text` is without its leading mention of the bot."""

    id: str
    channel: str
    sender: str
    text: str = ""
    files: tuple[RemoteFile, ...] = ()
    sender_name: str = ""
    channel_title: str = ""
    author: Author = Author.PERSON
    is_direct: bool = False
    thread: str | None = None
    """The root of the thread that it was posted in."""
    can_be_root: bool = True
    mentions_bot: bool = False
    mentions_others: bool = False
    in_followed_thread: bool = False
    """The bot started this thread or was drawn into it."""
    parent: "ChatMessage | None" = None
    """The message that it genuinely replies to."""
    edits: str | None = None
    deletes: str | None = None
