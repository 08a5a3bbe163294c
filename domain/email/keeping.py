"""Mail that starts no turn, and is kept as context. Only a session whose person had it gets it."""

from collections.abc import Iterable

from attrs import evolve

from threadwise.domain.email import conversations, threads
from threadwise.domain.email.conversations import Place
from threadwise.domain.email.mail import Mail
from threadwise.domain.email.policy import EmailPolicy
from threadwise.domain.email.replies import Reply
from threadwise.domain.email.requests import context_in, message_of
from threadwise.domain.inputs.addresses import canonical
from threadwise.domain.inputs.wire import Json
from threadwise.domain.routing import pauses
from threadwise.domain.routing.effects import Observe, Routed
from threadwise.domain.routing.memory import Memory
from threadwise.domain.routing.standalone import Updated


def lines(mail: Mail, record_id: str, session: str, *, untrusted: bool = False) -> list[Observe]:
    kept = pauses.kept(session, message_of(mail, record_id), context_in(mail, record_id))
    return [evolve(each, line=evolve(each.line, untrusted=untrusted)) for each in kept]


def kept(
    routed: Routed,
    mail: Mail,
    places: Iterable[Place],
    policy: EmailPolicy,
    memory: Memory,
    *,
    untrusted: bool = False,
) -> Routed:
    """The same, and the mail is context in those of the places that it reached."""
    for place in reached(mail, places):
        context = lines(mail, routed.id, place.session, untrusted=untrusted)
        # A mail that may be forged has no say in where later ones go, and neither has a click.
        has_a_say = not (untrusted or mail.gesture)
        entries = noted(mail, place, policy, Updated(memory, routed.remember)) if has_a_say else {}
        routed = evolve(
            routed, effects=(*routed.effects, *context), remember={**routed.remember, **entries}
        )
    return routed


def reached(mail: Mail, places: Iterable[Place]) -> list[Place]:
    return [place for place in places if mail.involves(place.correspondent)]


def noted(mail: Mail, place: Place, policy: EmailPolicy, memory: Memory) -> Json:
    """A reply to the mail finds the place. Whoever did not get it is off the place's later mail."""
    reply = conversations.latest_reply(place, memory) or Reply(
        to=place.correspondent, subject=mail.subject, references=mail.references
    )
    to = list(filter(mail.involves, reply.to)) or [place.correspondent]
    reply = evolve(reply, to=to, cc=filter(mail.involves, reply.cc))
    if mail.id and mail.id.isascii():
        reply = reply.after(mail.id)
    reply = conversations.narrowed(reply, place, policy, memory)
    correspondent = canonical(place.correspondent)
    return {
        **threads.index(place.thread, correspondent, threads.links(mail, policy), memory),
        **conversations.note_mail(place, mail.id, reply, memory),
    }
