"""What a turn is told besides its message."""

from collections.abc import Iterable, Sequence

from attrs import evolve

from threadwise.domain.conversation.answer import Answer
from threadwise.domain.conversation.quotes import unseen, without_known_mail
from threadwise.domain.conversation.turn import (
    Context,
    File,
    HistoryEntry,
    Message,
    RemoteFile,
    Turn,
)
from threadwise.domain.inputs.text import one_line

MAX_OBSERVED_LINES = 50
MAX_QUOTED_FILES = 10
MAX_CONTEXT_CHARACTERS = 60_000


def merge_context(
    *sources: Iterable[Context], history: Sequence[HistoryEntry], message_id: str
) -> tuple[Context, ...]:
    """The sources in order, each message once. Past the size limit, old ambient lines go first."""
    told = [line for entry in history for line in entry.context]
    seen = {message_id, *(line.id for line in told)}
    lines: list[Context] = []
    for line in (line for source in sources for line in source):
        if line.kind == "quote" and not line.id:
            known = [text for entry in history for text in _texts(entry)]
            known += [earlier.text for earlier in lines]
            lines += [evolve(line, text=text)] if (text := unseen(line.text, known)) else []
        # A quoted parent says which message is meant, so it counts even if that one is known.
        elif line.kind == "quote" or not line.id or line.id not in seen:
            lines.append(line)
            seen.add(line.id)
    excess = sum(len(line.text) for line in lines) - MAX_CONTEXT_CHARACTERS
    kept = []
    for line in lines:
        if excess > 0 and _was_overheard(line):
            excess -= len(line.text)
        else:
            kept.append(line)
    return tuple(kept)


def apart_from_history(
    message: Message, history: Sequence[HistoryEntry]
) -> tuple[Message, tuple[Context, ...]]:
    """A mail without the session's earlier mails under it, and as context what introduced them."""
    if not history:
        return message, ()
    known = (text for entry in history for text in _texts(entry))
    text, introductions = without_known_mail(message.text, known)
    if not introductions:
        return message, ()
    # With an id it is told whole: those lines may be the person's own.
    line = Context(
        kind="quote",
        id=message.id,
        sender=message.sender,
        sender_name=message.sender_name,
        text=introductions,
    )
    return evolve(message, text=text), (line,)


def _was_overheard(line: Context) -> bool:
    """A quote with a sender and no id came with a mail that was kept."""
    return line.kind == "ambient" or (line.kind == "quote" and bool(line.sender) and not line.id)


def files_to_fetch(
    own: Sequence[RemoteFile], quoted: Sequence[RemoteFile]
) -> tuple[list[RemoteFile], list[Context]]:
    """A message's own files, then each that it points at, once. Notes name those past the limit."""
    others = [file for n, file in enumerate(quoted) if file not in (*own, *quoted[:n])]
    names = ", ".join(repr(one_line(file.name)) for file in others[MAX_QUOTED_FILES:])
    text = f"Only {MAX_QUOTED_FILES} files of other messages are given. Left out: {names}"
    return [*own, *others[:MAX_QUOTED_FILES]], [Context(kind="note", text=text)] if names else []


def exchange(turn: Turn, answer: Answer) -> list[HistoryEntry]:
    """What a turn adds to its session's history. Files are remembered by name."""
    message = turn.message
    asked = HistoryEntry(
        role="user",
        sender_name="timer" if turn.trigger == "timer" else message.sender_name,
        text=with_file_names(message.text, message.files),
        context=turn.context,
    )
    return [asked, *as_history(answer)]


def as_history(answer: Answer) -> list[HistoryEntry]:
    text = with_file_names(answer.text, answer.files)
    text = "\n\n".join(filter(None, [text, answer.question]))
    return [HistoryEntry(role="assistant", text=text)] if text else []


def with_file_names(text: str, files: Sequence[File | RemoteFile]) -> str:
    return "\n".join(filter(None, [text, *(f"(file: {one_line(file.name)})" for file in files)]))


def _texts(entry: HistoryEntry) -> list[str]:
    """A signature was cut from under the text, and is there again when that is quoted."""
    signatures = [line.text for line in entry.context if line.kind == "quote" and line.id]
    others = [line.text for line in entry.context if line.text not in signatures]
    return [*others, "\n\n".join([entry.text, *signatures])]
