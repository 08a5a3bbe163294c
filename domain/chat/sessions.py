"""Which conversation a chat message belongs to, and where its answer goes."""

from attrs import frozen

from threadwise.domain.chat.message import ChatMessage
from threadwise.domain.chat.policy import ChatPolicy
from threadwise.domain.inputs.wire import Json
from threadwise.domain.routing.keys import join_key


@frozen(kw_only=True)
class ChatAddress:
    """Where a response goes: a channel, perhaps a thread, and the message that it answers."""

    channel: str
    thread: str | None = None
    anchor: str | None = None


def thread_root(message: ChatMessage, policy: ChatPolicy) -> str | None:
    """The root of the thread to answer in, or None for a flat answer."""
    starts_thread = policy.auto_thread and message.can_be_root and not message.is_direct
    return message.thread or (message.id if starts_thread else None)


def reply_address(message: ChatMessage, policy: ChatPolicy) -> ChatAddress:
    return ChatAddress(
        channel=message.channel, thread=thread_root(message, policy), anchor=message.id
    )


def session_key(message: ChatMessage, policy: ChatPolicy) -> str:
    """The key of the conversation that a chat message belongs to."""
    root = thread_root(message, policy)
    if message.is_direct:
        thread = [root] if root else []
        return join_key(policy.name, "direct", message.channel, message.sender, *thread)
    if root:
        return join_key(policy.name, "thread", message.channel, root)
    if policy.channel_sessions == "shared":
        return join_key(policy.name, "channel", message.channel)
    return join_key(policy.name, "channel", message.channel, message.sender)


class AsksInChat:
    """What the rules of a chat have for questions and timers."""

    def place_of(self, address: Json) -> tuple[str, str]:
        return address["channel"], address["thread"] or ""

    def afterwards(self, address: Json) -> Json:
        return address
