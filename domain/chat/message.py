"""A chat message, reduced to what routing needs."""

from typing import Literal

from attrs import frozen

from threadwise.domain.conversation.turn import RemoteFile

Author = Literal["person", "self", "bot", "automatic"]
"""Notices and system posts are "automatic", and nobody answers them."""


@frozen(kw_only=True)
class ChatMessage:
    """A message in a chat. `text` is without its leading mention of the bot."""

    id: str
    channel: str
    sender: str
    text: str = ""
    files: tuple[RemoteFile, ...] = ()
    sender_name: str = ""
    channel_title: str = ""
    author: Author = "person"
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
    sent_at: float | None = None
    """In seconds since the epoch, by the server's clock."""
    reaction: str | None = None
    """It is no message but this emoji, on `parent`."""
    mention_names: tuple[str, ...] = ()
    """The words in `text` that stand for a mention without an @."""
    step_key: str | None = None
    """Of the bot's own message, the key of the step that posted it."""
    sender_handle: str = ""
    """Another name by which settings may list the sender. The server vouches for it."""
    linked: "tuple[ChatMessage | None, ...]" = ()
    """The messages that it links to. None is one, or a parent, that could not be read."""
    forwarded: "ChatMessage | None" = None
    """A message that is shown inside it. Its words count as the sender's own."""
