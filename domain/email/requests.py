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
        context=quote_in(mail),
        overhears=(session, pauses.quotes_of(session)),
        takes_notes_of=session,
    )


def message_of(mail: Mail, record_id: str) -> Message:
    name = mail.authors[0].name if mail.authors else ""
    return Message(
        id=mail.id or record_id,
        sender=mail.sender,
        sender_name=one_line(name or mail.sender),
        text=f"(a mail that was not read: {mail.unreadable})" if mail.unreadable else mail.text,
        files=mail.files,
        sent_at=utc_time(written_at(mail.date) or mail.arrived_at),
        to=mail.to,
        cc=mail.cc,
    )


def quote_in(mail: Mail) -> tuple[Context, ...]:
    quote = Context(kind="quote", text=shorten(mail.quoted, MAX_QUOTE_CHARACTERS))
    return (quote,) if mail.quoted else ()
