"""A person's burst at a channel's top level, where only one of its lines need mention the bot.

1. A line that follows their answered one within `gather_seconds` belongs to that one's thread.
2. Files that they posted within that time before their mention come with it, unless deleted.
"""

from typing import Any

from attrs import Factory, asdict, evolve, frozen

from threadwise.domain.chat.message import ChatMessage
from threadwise.domain.chat.policy import ChatPolicy
from threadwise.domain.conversation.turn import RemoteFile
from threadwise.domain.inputs.wire import Json
from threadwise.domain.routing import slots
from threadwise.domain.routing.effects import command_in
from threadwise.domain.routing.memory import Memory

_MAX_FILES = 20


@frozen
class _Line:
    at: float
    was_answered: bool = False
    root: str | None = None
    files: list[list[Any]] = Factory(list)
    """Those that no turn has had, each after its message's id."""


_LATEST = slots.GATHERING.holding(_Line)


def applies(message: ChatMessage, policy: ChatPolicy) -> bool:
    is_top_level = message.thread is None and not message.is_direct and message.parent is None
    return bool(policy.gather_seconds) and is_top_level and not command_in(message.text)


def in_its_burst(
    message: ChatMessage, policy: ChatPolicy, memory: Memory, at: float
) -> tuple[ChatMessage, bool]:
    """The message as it counts, and whether it follows one that is being answered."""
    if not (latest := _latest(message, policy, memory, at)):
        return message, False
    if not latest.was_answered:
        earlier = tuple(RemoteFile(**file) for _, file in latest.files)
        return evolve(message, files=earlier + message.files), False
    if message.mentions_others and not message.mentions_bot:
        return message, False
    return evolve(message, thread=latest.root), True


def note_answered(message: ChatMessage, at: float, root: str | None) -> Json:
    return _LATEST.put(message.channel, message.sender, value=_Line(at, True, root))


def note_unanswered(message: ChatMessage, policy: ChatPolicy, memory: Memory, at: float) -> Json:
    latest = _latest(message, policy, memory, at)
    files = [*(latest.files if latest else ()), *([message.id, asdict(f)] for f in message.files)]
    line = _Line(at, files=files[-_MAX_FILES:])
    return _LATEST.put(message.channel, message.sender, value=line) if files else {}


def note_deletion(channel: str, author: str, message_id: str, memory: Memory) -> Json:
    if not ((latest := _LATEST.get(memory, channel, author)) and latest.files):
        return {}
    files = [each for each in latest.files if each[0] != message_id]
    return _LATEST.put(channel, author, value=evolve(latest, files=files))


def _latest(message: ChatMessage, policy: ChatPolicy, memory: Memory, at: float) -> _Line | None:
    latest = _LATEST.get(memory, message.channel, message.sender)
    return latest if latest and 0 <= at - latest.at <= policy.gather_seconds else None
