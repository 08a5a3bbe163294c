"""The `m.relates_to` of a send. https://spec.matrix.org/latest/client-server-api/#threading

A response quotes its trigger once, with its first message. Everything else in a thread falls back
to the latest known event. Callers say what a send is; `is_falling_back` is derived from that.
"""

from attrs import evolve, field, frozen

from threadwise.domain.chat.sessions import ChatAddress
from threadwise.domain.inputs.settings import as_tuple
from threadwise.domain.inputs.wire import Json

REMEMBERED_IDS = 32


@frozen(kw_only=True)
class ThreadRecord:
    """What is known about one thread: its latest event, and what was lately answered and sent."""

    latest: str | None = None
    answered: tuple[str, ...] = field(default=(), converter=as_tuple)
    sent: tuple[str, ...] = field(default=(), converter=as_tuple)

    def after_message(self, event_id: str) -> "ThreadRecord":
        """Someone else posted in the thread. Edits and reactions do not count."""
        return evolve(self, latest=event_id)

    def after_send(self, event_id: str, *, notice: bool = False) -> "ThreadRecord":
        """The server accepted a message of the bot's."""
        sent = (*self.sent, event_id)[-REMEMBERED_IDS:]
        return evolve(self, sent=sent, latest=self.latest if notice else event_id)

    def after_quote(self, event_id: str) -> "ThreadRecord":
        """A genuine reply to the event is on its way, so no other response may quote it."""
        return evolve(self, answered=(*self.answered, event_id)[-REMEMBERED_IDS:])

    def after_refused_quote(self, event_id: str) -> "ThreadRecord":
        return evolve(self, answered=[other for other in self.answered if other != event_id])


def relation(
    address: ChatAddress,
    record: ThreadRecord,
    *,
    opens_response: bool,
    fallback: str | None = None,
) -> Json | None:
    """The relation of a new message. A notice never opens a response."""
    anchor = address.anchor if opens_response else None
    if address.thread is None:
        return {"m.in_reply_to": {"event_id": anchor}} if anchor else None
    if anchor == address.thread or anchor in record.answered or anchor in record.sent:
        anchor = None
    return {
        "rel_type": "m.thread",
        "event_id": address.thread,
        "is_falling_back": anchor is None,
        "m.in_reply_to": {"event_id": anchor or fallback or record.latest or address.thread},
    }


def annotation(event_id: str, emoji: str) -> Json:
    return {"rel_type": "m.annotation", "event_id": event_id, "key": emoji}


def replacement(event_id: str) -> Json:
    """An edit names only what it replaces; the original keeps its place in the thread."""
    return {"rel_type": "m.replace", "event_id": event_id}
