"""A person's burst at a channel's top level, where only one of its lines need mention the bot.

1. A line that follows their answered one within `gather_seconds` belongs to that one's thread.
2. Files that they posted within that time before their mention come with it.
"""

from attrs import asdict, evolve

from threadwise.domain.chat.message import ChatMessage
from threadwise.domain.chat.policy import ChatPolicy
from threadwise.domain.conversation.turn import RemoteFile
from threadwise.domain.inputs.wire import Json
from threadwise.domain.routing import slots
from threadwise.domain.routing.effects import command_in
from threadwise.domain.routing.memory import Memory

_MAX_FILES = 20


def applies(message: ChatMessage, policy: ChatPolicy) -> bool:
    is_top_level = message.thread is None and not message.is_direct and message.parent is None
    return bool(policy.gather_seconds) and is_top_level and not command_in(message.text)


def in_its_burst(
    message: ChatMessage, policy: ChatPolicy, memory: Memory, at: float
) -> tuple[ChatMessage, bool]:
    """The message as it counts, and whether it follows one that is being answered."""
    latest = slots.GATHERING.get(memory, message.channel, message.sender)
    if not latest or not 0 <= at - latest["at"] <= policy.gather_seconds:
        return message, False
    if latest["root"] is None:
        earlier = tuple(RemoteFile(**file) for file in latest["files"])
        return evolve(message, files=earlier + message.files), False
    if message.mentions_others and not message.mentions_bot:
        return message, False
    return evolve(message, thread=latest["root"] or None), True


def note(message: ChatMessage, at: float, *, root: str | None) -> Json:
    """`root` is None if it was not answered, and empty if the answer has no thread."""
    files = [] if root is not None else [asdict(file) for file in message.files[-_MAX_FILES:]]
    if root is None and not files:
        return {}
    return slots.GATHERING.put(
        message.channel, message.sender, value={"at": at, "root": root, "files": files}
    )
