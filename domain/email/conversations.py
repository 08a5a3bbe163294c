"""What is remembered of each session's mail, for those mails of the bot's that answer nothing."""

from attrs import asdict, evolve, frozen

from threadwise.domain.email.policy import EmailPolicy
from threadwise.domain.email.replies import Reply
from threadwise.domain.inputs.addresses import canonical
from threadwise.domain.inputs.wire import Json
from threadwise.domain.routing import slots
from threadwise.domain.routing.keys import digest
from threadwise.domain.routing.memory import Memory
from threadwise.domain.routing.targets import UnknownTarget

_LATEST = slots.LATEST.holding(Reply)
MAX_SIDES = 100


@frozen(kw_only=True)
class Place:
    """One correspondent's side of a thread."""

    session: str
    thread: str
    correspondent: str


def address_of(place: Place, reply: Reply) -> Json:
    """With `follows` added, the reply is to whatever is the latest mail there when it is sent."""
    return {"place": asdict(place), "reply": asdict(reply)}


def narrowed(reply: Reply, place: Place, policy: EmailPolicy, memory: Memory) -> Reply:
    """Where one history spans threads, only those who were on all of it may read along."""
    known = slots.SESSION.get(memory, place.session)
    if known is None or not (policy.session_key or policy.session_keying in ("sender", "subject")):
        return reply
    readers = set(map(canonical, known["readers"]))
    to = [address for address in reply.to if canonical(address) in readers] or [place.correspondent]
    return evolve(reply.keeping(readers), to=to)


def note_readers(place: Place, reply: Reply) -> Json:
    """`reply` has been narrowed, so those on it were on every mail so far."""
    known = {"place": asdict(place), "readers": reply.to + reply.cc}
    return slots.SESSION.put(place.session, value=known)


def note_mail(place: Place, message_id: str | None, next_reply: Reply, memory: Memory) -> Json:
    """The entries to remember after a mail that `next_reply` would answer."""
    entries = _LATEST.put(place.session, digest(place.thread), value=next_reply)
    entries |= note_readers(place, next_reply) | note_side(place, memory)
    if message_id:
        mail = digest(message_id)
        places = slots.CARRIED_BY.get(memory, mail) or []
        other = [each for each in places if each["session"] != place.session][:1]
        entries |= slots.CARRIED_BY.put(mail, value=[*other, asdict(place)])  # two are ambiguous
    return entries


def note_side(place: Place, memory: Memory) -> Json:
    places = dict.fromkeys([*places_in(place.thread, memory), place])
    return slots.SIDES.put(digest(place.thread), value=list(map(asdict, places))[-MAX_SIDES:])


def places_in(thread: str, memory: Memory) -> list[Place]:
    return [Place(**each) for each in slots.SIDES.get(memory, digest(thread)) or []]


def carriers(message_id: str, memory: Memory) -> list[Place]:
    return [Place(**each) for each in slots.CARRIED_BY.get(memory, digest(message_id)) or []]


def latest_reply(place: Place, memory: Memory) -> Reply | None:
    return _LATEST.get(memory, place.session, digest(place.thread))


def place_of_session(session: str, memory: Memory) -> Place:
    if not (known := slots.SESSION.get(memory, session)):
        raise UnknownTarget(f"there is no session {session!r}")
    return Place(**known["place"])


def place_of_mail(message_id: str, memory: Memory) -> Place:
    places = carriers(f"<{message_id.strip('<>')}>", memory)
    if len(places) != 1:
        raise UnknownTarget(
            f"{'several sessions have' if places else 'no session has'} the mail {message_id}"
        )
    return places[0]
