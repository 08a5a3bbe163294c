"""What is remembered of each session's mail, for those mails of the bot's that answer nothing.

The memory holds, under these prefixes:

- `latest`: how to reply to the latest mail of a session in one thread
- `session`: a session's latest thread, its correspondent, and who was on all of its mail
- `carried-by`: the sessions that received or sent a Message-ID. Citing an id does not count.
"""

from attrs import asdict, evolve, frozen

from threadwise.domain.email.addresses import canonical
from threadwise.domain.email.policy import EmailPolicy
from threadwise.domain.email.replies import Reply
from threadwise.domain.inputs.wire import Json
from threadwise.domain.routing.keys import digest, join_key
from threadwise.domain.routing.memory import Memory
from threadwise.domain.routing.targets import UnknownTarget


@frozen(kw_only=True)
class Place:
    """One correspondent's side of a thread."""

    session: str
    thread: str
    correspondent: str


def narrowed(reply: Reply, place: Place, policy: EmailPolicy, memory: Memory) -> Reply:
    """Where one history spans threads, only those who were on all of it may read along."""
    known = memory.get(join_key("session", place.session))
    if known is None or not (policy.session_key or policy.session_keying in ("sender", "subject")):
        return reply
    readers = set(map(canonical, known["readers"]))
    to = [address for address in reply.to if canonical(address) in readers] or [place.correspondent]
    return evolve(reply.keeping(readers), to=to)


def note_readers(place: Place, reply: Reply) -> Json:
    """`reply` has been narrowed, so those on it were on every mail so far."""
    return {
        join_key("session", place.session): {"place": asdict(place), "readers": reply.to + reply.cc}
    }


def note_mail(place: Place, message_id: str | None, next_reply: Reply, memory: Memory) -> Json:
    """The entries to remember after a mail that `next_reply` would answer."""
    entries = {_latest_key(place): asdict(next_reply), **note_readers(place, next_reply)}
    if message_id:
        key = join_key("carried-by", digest(message_id))
        others = [other for other in memory.get(key) or [] if other["session"] != place.session]
        entries[key] = [*others[:1], asdict(place)]  # two are as ambiguous as more
    return entries


def latest_reply(place: Place, memory: Memory) -> Reply | None:
    latest = memory.get(_latest_key(place))
    return Reply(**latest) if latest else None


def place_of_session(session: str, memory: Memory) -> Place:
    if not (known := memory.get(join_key("session", session))):
        raise UnknownTarget(f"there is no session {session!r}")
    return Place(**known["place"])


def place_of_mail(message_id: str, memory: Memory) -> Place:
    places = memory.get(join_key("carried-by", digest(f"<{message_id.strip('<>')}>"))) or []
    if len(places) != 1:
        raise UnknownTarget(
            f"{'several sessions have' if places else 'no session has'} the mail {message_id}"
        )
    return Place(**places[0])


def _latest_key(place: Place) -> str:
    return join_key("latest", place.session, digest(place.thread))
