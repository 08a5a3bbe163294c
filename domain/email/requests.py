"""A mail as an agent gets it."""

from threadwise.domain.conversation.turn import Context, Conversation, Message
from threadwise.domain.email.catch_up import written_at
from threadwise.domain.email.mail import Mail
from threadwise.domain.inputs.text import one_line, shorten, utc_time
from threadwise.domain.routing import pauses
from threadwise.domain.routing.effects import Request

MAX_QUOTE_CHARACTERS = 20_000


def request_of(mail: Mail, record_id: str, session: str) -> Request:
    return Request(
        conversation=Conversation(id=mail.thread or "", title=mail.subject, kind="direct"),
        message=message_of(mail, record_id),
        context=context_in(mail, record_id),
        overhears=(session, pauses.quotes_of(session)),
        takes_notes_of=session,
    )


def message_of(mail: Mail, record_id: str) -> Message:
    name = mail.authors[0].name if mail.authors else ""
    return Message(
        id=mail.id or record_id,
        sender=mail.sender,
        sender_name=one_line(name or mail.sender),
        text=_text_of(mail),
        files=mail.files,
        sent_at=utc_time(written_at(mail.date) or mail.arrived_at),
        to=mail.to,
        cc=mail.cc,
    )


def _text_of(mail: Mail) -> str:
    if mail.unreadable:
        return f"(a mail that was not read: {mail.unreadable})"
    if not mail.gesture:
        return mail.text
    what = f"(a {mail.gesture.replace('_', ' ')}: {mail.subject})"
    words = "" if mail.gesture_words in mail.text else mail.gesture_words
    return "\n".join(filter(None, [what, words, mail.text]))


def context_in(mail: Mail, record_id: str) -> tuple[Context, ...]:
    """All that a mail brings besides its new text and files."""
    message = message_of(mail, record_id)
    quote = Context(kind="quote", text=shorten(mail.quoted, MAX_QUOTE_CHARACTERS))
    # With an id, a quote is given whole, and not searched for what is already known.
    signature = Context(
        kind="quote",
        id=message.id,
        sender=message.sender,
        sender_name=message.sender_name,
        text=shorten(mail.signature, MAX_QUOTE_CHARACTERS),
    )
    cuts = [
        f"The mail's {what} was cut after {MAX_QUOTE_CHARACTERS:,} characters."
        for what, text in (("quote", mail.quoted), ("signature", mail.signature))
        if len(text) > MAX_QUOTE_CHARACTERS
    ]
    notes = [Context(kind="note", text=note) for note in (*mail.notes, *cuts)]
    return tuple(line for line in (quote, signature, *notes) if line.text)
