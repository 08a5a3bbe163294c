"""The sessions that a mail touches: its sender's, its thread's, and its recipients'."""

from collections.abc import Iterable

from threadwise.domain.email import conversations, threads
from threadwise.domain.email.addresses import Mailbox
from threadwise.domain.email.conversations import Place
from threadwise.domain.email.mail import Mail
from threadwise.domain.email.policy import EmailPolicy
from threadwise.domain.inputs.addresses import canonical
from threadwise.domain.routing import hooks
from threadwise.domain.routing.memory import Memory

MAX_NEWCOMERS = 50


def of_sender(mail: Mail, policy: EmailPolicy) -> Place:
    session = hooks.key_of(mail, policy, threads.session_key)
    return Place(session=session, thread=mail.thread or "", correspondent=mail.authors[0].address)


def in_thread(mail: Mail, memory: Memory) -> list[Place]:
    """What the mail cites counts too: a thread's own list is bounded, and an older one has none."""
    cited = [place for id_ in mail.references for place in conversations.carriers(id_, memory)]
    return each_once([*conversations.places_in(mail.thread or "", memory), *cited])


def outsiders(mail: Mail, policy: EmailPolicy) -> list[str]:
    return [a for a in mail.to + mail.cc if not (policy.is_own(a) or policy.is_staff(a))]


def of_newcomers(mail: Mail, known: Iterable[Place], policy: EmailPolicy) -> list[Place]:
    """Where the replies would go of the outsiders who get the mail, and have no session here yet."""
    have_one = {canonical(place.correspondent) for place in known}
    newcomers = [
        address
        for address in outsiders(mail, policy)
        if canonical(address) not in have_one and (policy.admission or policy.allows(address))
    ]
    return each_once(
        of_sender(Mail(authors=(Mailbox(a),), subject=mail.subject, thread=mail.thread), policy)
        for a in newcomers[:MAX_NEWCOMERS]
    )


def each_once(places: Iterable[Place]) -> list[Place]:
    return list({(p.session, canonical(p.correspondent)): p for p in places}.values())
