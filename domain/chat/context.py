"""Other people's words and files: whose may reach the agent, and how much of them.

What a message points at is given, or a note says why not. No note has a stranger's words or name.
"""

from collections.abc import Sequence
from itertools import takewhile
from typing import Literal

from attrs import evolve

from threadwise.domain.chat.admission import refuse_sender
from threadwise.domain.chat.message import ChatMessage
from threadwise.domain.chat.policy import ChatPolicy
from threadwise.domain.conversation.history import with_file_names
from threadwise.domain.conversation.turn import Context, RemoteFile
from threadwise.domain.inputs.text import one_line, shorten

MAX_LINE_CHARACTERS = 4_000
MAX_THREAD_MESSAGES = 30

_QUOTED = "A message that this one replies or links to"
_ROOT = "The thread's first message"
_WITHHELD = "is withheld, since its sender is not allowed."
_UNREAD = "is deleted or could not be read."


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
        text=shorten(_whole_text(message), MAX_LINE_CHARACTERS),
        untrusted=untrusted,
    )


def quoted_context(message: ChatMessage, policy: ChatPolicy) -> tuple[Context, ...]:
    """What a message replies to, links to and forwards."""
    lines = [line for each in _quoted(message) for line in _pointed("quote", each, policy)]
    forwarded, notes = _forward_of(message, policy)
    return (*lines, *(_given("quote", forwarded, policy) if forwarded else ()), *notes)


def quoted_files(message: ChatMessage, policy: ChatPolicy) -> tuple[RemoteFile, ...]:
    return _files([message.forwarded, *_quoted(message)], policy)


def thread_context(
    thread: Sequence[ChatMessage], before: str, policy: ChatPolicy
) -> tuple[Context, ...]:
    """The root of a thread, which is given first, and the latest messages before one of them."""
    earlier = list(takewhile(lambda message: message.id != before, thread))
    if not earlier:
        return ()
    root, *replies = earlier
    lines = _pointed("thread", root, policy) + thread_lines(replies[-MAX_THREAD_MESSAGES:], policy)
    if len(replies) > MAX_THREAD_MESSAGES:
        lines.append(_note(f"Only the thread's last {MAX_THREAD_MESSAGES} replies are given."))
    return tuple(lines)


def thread_lines(messages: Sequence[ChatMessage], policy: ChatPolicy) -> list[Context]:
    """Nobody points at these, so a stranger's is left out without a note."""
    readable = (each for each in messages if _may_be_read(each, policy) and _whole_text(each))
    return [line for each in readable for line in _given("thread", each, policy)]


def thread_files(
    thread: Sequence[ChatMessage], lines: Sequence[Context], policy: ChatPolicy
) -> tuple[RemoteFile, ...]:
    """The files of the messages that became lines: the root's, then the latest first."""
    told = {line.id for line in lines}
    given = [each for each in (*thread[:1], *reversed(thread[1:])) if each.id in told]
    return _files([part for each in given for part in (each, each.forwarded)], policy)


def _quoted(message: ChatMessage) -> list[ChatMessage | None]:
    return [*filter(None, [message.parent]), *message.linked]


def _pointed(
    kind: Literal["thread", "quote"], message: ChatMessage | None, policy: ChatPolicy
) -> list[Context]:
    subject = _ROOT if kind == "thread" else _QUOTED
    if message is None or not _whole_text(message):
        return [_note(f"{subject} {_UNREAD}")]
    if not _may_be_read(message, policy):
        return [_note(f"{subject} {_WITHHELD}")]
    return _given(kind, message, policy)


def _given(
    kind: Literal["thread", "quote"], message: ChatMessage, policy: ChatPolicy
) -> list[Context]:
    forwarded, notes = _forward_of(message, policy)
    message = evolve(message, forwarded=forwarded)
    if len(_whole_text(message)) > MAX_LINE_CHARACTERS:
        notes.append(
            _note(f'The message that ends in "…" is cut at {MAX_LINE_CHARACTERS:,} characters.')
        )
    return [context_line(kind, message, untrusted=not _is_trusted(message, policy)), *notes]


def _forward_of(
    message: ChatMessage, policy: ChatPolicy
) -> tuple[ChatMessage | None, list[Context]]:
    """Its words are the sender's own, but its files are still their author's."""
    forwarded = message.forwarded
    if forwarded and forwarded.files and not _may_be_read(forwarded, policy):
        return evolve(forwarded, files=()), [_note(f"Each file of a forwarded message {_WITHHELD}")]
    return forwarded, []


def _files(messages: Sequence[ChatMessage | None], policy: ChatPolicy) -> tuple[RemoteFile, ...]:
    readable = (each for each in messages if each and _may_be_read(each, policy))
    return tuple(file for each in readable for file in each.files)


def _whole_text(message: ChatMessage) -> str:
    text = message.reaction or with_file_names(message.text, message.files)
    if forwarded := message.forwarded:
        return f"{text}\n(forwarded: {with_file_names(forwarded.text, forwarded.files)})"
    return text


def _is_trusted(message: ChatMessage, policy: ChatPolicy) -> bool:
    """A notice is never answered, but it is read if its sender is allowed at all."""
    if message.author == "automatic":
        return policy.allows_bot(message.sender) or policy.allows(message.sender)
    return message.author == "self" or refuse_sender(message, policy) is None


def _may_be_read(message: ChatMessage, policy: ChatPolicy) -> bool:
    return policy.context_from == "anyone" or _is_trusted(message, policy)


def _note(text: str) -> Context:
    return Context(kind="note", text=text)
