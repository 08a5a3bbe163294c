"""A chat message as an agent is given it, and as its record has it."""

from threadwise.domain.chat.facts import facts_of
from threadwise.domain.chat.message import ChatMessage
from threadwise.domain.conversation.turn import Message
from threadwise.domain.inputs.text import one_line, utc_time
from threadwise.domain.inputs.wire import Json
from threadwise.domain.routing.effects import Effect, Routed, command_in
from threadwise.domain.routing.headings import Heading, opening_of
from threadwise.domain.routing.verdict import Decision


def as_message(message: ChatMessage) -> Message:
    return Message(
        id=message.id,
        sender=message.sender,
        sender_name=one_line(message.sender_name or message.sender),
        text=message.reaction or message.text,
        sent_at=utc_time(message.sent_at),
    )


def routed_as(
    message: ChatMessage,
    decision: Decision,
    *effects: Effect,
    thread: str | None = None,
    session: str | None = None,
    remember: Json | None = None,
) -> Routed:
    return Routed(
        id=message.id,
        sender=message.sender,
        channel=message.channel,
        decision=decision,
        thread=thread or message.thread,
        session=session,
        facts=facts_of(message),
        effects=effects,
        remember=remember or {},
        heading=_heading(message, opens=bool(thread) and not message.in_followed_thread),
    )


def _heading(message: ChatMessage, *, opens: bool) -> Heading:
    return Heading(
        channel_name="" if message.is_direct else one_line(message.channel_title),
        opening=opening_of(message.text) if opens and not command_in(message.text) else "",
        sender_name=one_line(message.sender_name),
    )
