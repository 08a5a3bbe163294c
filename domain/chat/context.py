"""Other people's words as context: whose may reach the agent, and how much of them."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Literal

from threadwise.domain.chat.admission import refuse_sender
from threadwise.domain.chat.message import ChatMessage
from threadwise.domain.chat.policy import ChatPolicy
from threadwise.domain.conversation.history import with_file_names
from threadwise.domain.conversation.turn import Context
from threadwise.domain.inputs.text import one_line, shorten

MAX_LINE_CHARACTERS = 4_000
MAX_THREAD_MESSAGES = 30


def context_line(
    kind: Literal["ambient", "thread", "quote", "reaction"],
    message: ChatMessage,
    *,
    untrusted: bool = False,
) -> Context:
    return Context(
        kind=kind,
        id=message.id,
        sender=message.sender,
        sender_name=one_line(message.sender_name or message.sender),
        text=shorten(
            message.reaction or with_file_names(message.text, message.files), MAX_LINE_CHARACTERS
        ),
        untrusted=untrusted,
    )


def vetted(
    kind: Literal["thread", "quote"], messages: Sequence[ChatMessage], policy: ChatPolicy
) -> tuple[Context, ...]:
    """Fetched messages as context. Strangers' are left out, or marked under "anyone"."""
    lines = []
    for message in messages:
        trusted = message.author == "self" or refuse_sender(message, policy) is None
        if (trusted or policy.context_from == "anyone") and (message.text or message.files):
            lines.append(context_line(kind, message, untrusted=not trusted))
    return tuple(lines)


def thread_context(
    thread: Sequence[ChatMessage], before: str, policy: ChatPolicy
) -> tuple[Context, ...]:
    """The root of a thread, which is given first, and the latest messages before one of them."""
    thread = list(takewhile(lambda message: message.id != before, thread))
    return vetted("thread", [*thread[:1], *thread[1:][-MAX_THREAD_MESSAGES:]], policy)
