"""What reviewers and agents are told about drafts. Other people's words stand in code blocks."""

from collections.abc import Sequence

from attrs import frozen

from threadwise.domain.conversation.commands import plain_name
from threadwise.domain.conversation.history import with_file_names
from threadwise.domain.conversation.turn import Context, Message
from threadwise.domain.inputs.text import fenced, one_line, shorten

SEND, DISCARD = OPTIONS = ("send", "discard")
HOW_TO_REVIEW = "Reply **send** or **discard**. Any other reply here asks for a new draft."
NONE_WAITS = "No draft is waiting in this thread."
NOT_TAKEN = f"That was not taken for the draft that waits now. {HOW_TO_REVIEW}"
NO_COMMANDS = "Commands do nothing in a review thread."
WAITS_FOR_RESUME = "That conversation is paused, so this waits until it is resumed."
NOT_REWRITTEN = "The agent wrote no new draft, so that mail stays unanswered."
AFTER_EXPIRY = "The agent's question has expired unanswered."
WAS_DISCARDED = "A reviewer discarded one of your drafts, so that one was never sent."
HAS_VANISHED = "One of your drafts is gone, and no sent copy was found. It was probably discarded."
REWRITING_NOTES = 2
"""So many does `for_rewriting` give."""

_MAX_ASKED_CHARACTERS = 8_000


@frozen(kw_only=True)
class Letter:
    """A draft as its recipients would get it."""

    headers: tuple[tuple[str, str], ...]
    text: str
    file_names: tuple[str, ...] = ()


def shown(letter: Letter, occasion: str | None) -> str:
    """A rewritten one has no occasion, since that stands above it in the thread."""
    headers = [*letter.headers, *(("Attached", name) for name in letter.file_names)]
    mail = _with_headers(headers, letter.text)
    if occasion is None:
        return f"**A new draft**\n\n{mail}"
    return f"**A draft waits for review**\n\n{occasion}\n\nThe draft:\n\n{mail}"


def occasion(asked: Message, *, is_timer: bool) -> str:
    heading = "A timer was set with the note" if is_timer else "The mail that it answers"
    return f"{heading}:\n\n{_quoted(asked)}"


def as_asked(message: Message) -> str:
    """The text that is kept with a draft."""
    return shorten(with_file_names(message.text, message.files), _MAX_ASKED_CHARACTERS)


def outcome(option: str | None, by_name: str) -> str:
    name = plain_name(by_name)
    return f"{name} chose **{option}**." if option in OPTIONS else f"{name} asked for a new draft."


def for_rewriting(letter: Letter, asked: Message) -> tuple[Context, ...]:
    draft = "\n".join([letter.text, *(f"(file: {one_line(name)})" for name in letter.file_names)])
    return (
        Context(kind="note", text=f"Your draft, which was not sent:\n{draft}"),
        Context(
            kind="note",
            text=f"The message is a reviewer's, and {asked.sender} has not seen it. Write your "
            f"whole answer to {asked.sender} again, changed as the reviewer asks.",
        ),
    )


def earlier_correction(message: Message) -> Context:
    """With its sender, so that it goes when they are forgotten."""
    text = f"A reviewer asked for this before: {message.text}"
    return Context(kind="note", sender=message.sender, text=text)


def failure(session: str, sender: str, error: str, job_id: str) -> str:
    facts = [("From", sender), ("Session", session), ("Turn", job_id)]
    return f"**A mail was not answered**\n\n{_with_headers(facts, one_line(error, 1000))}"


def handed_over(session: str, asked: Message, note: str) -> str:
    facts = _with_headers([("Session", session), ("Note", note)], "")
    how = "It is silent there until `threadwise resume SESSION`, or a `!resume` from staff."
    asked_text = _with_headers([("From", asked.sender)], as_asked(asked))
    return f"**The agent has handed a conversation over**\n\n{facts}\n\n{asked_text}\n\n{how}"


def _quoted(message: Message) -> str:
    return _with_headers([("From", message.sender)], message.text)


def _with_headers(headers: Sequence[tuple[str, str]], text: str) -> str:
    lines = [f"{name}: {one_line(value, 20_000)}" for name, value in headers if value]
    return fenced("\n".join([*lines, "", text]).strip("\n"))
