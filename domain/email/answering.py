"""A mail that was admitted: a turn, a command, a choice or a refusal, or context during a pause."""

from attrs import evolve

from threadwise.domain.email import conversations, keeping, sides, threads
from threadwise.domain.email.admission import admit, is_from_staff
from threadwise.domain.email.conversations import Place
from threadwise.domain.email.facts import recorded
from threadwise.domain.email.mail import Mail
from threadwise.domain.email.policy import EmailPolicy
from threadwise.domain.email.replies import Reply, reply_to
from threadwise.domain.email.requests import request_of
from threadwise.domain.email.responses import route_answer
from threadwise.domain.inputs.addresses import canonical
from threadwise.domain.inputs.wire import Json
from threadwise.domain.routing import pauses, slots
from threadwise.domain.routing.effects import Ask, Routed, Say, command_or
from threadwise.domain.routing.keys import digest
from threadwise.domain.routing.memory import Memory
from threadwise.domain.routing.verdict import Decision, Reason, Verdict, ignore, observe

JOINED = "joined a conversation that was paused"

_HOUR = 3600


def route_admitted(
    mail: Mail, decision: Decision, policy: EmailPolicy, memory: Memory, now: float
) -> Routed:
    place = sides.of_sender(mail, policy)
    session = place.session
    reply = conversations.narrowed(reply_to(mail, policy), place, policy, memory)
    address = conversations.address_of(place, reply)
    routed = _once(recorded(mail, decision, policy), mail, memory)
    remember = {
        **routed.remember,
        **threads.index(place.thread, mail.sender, threads.links(mail, policy), memory),
        **conversations.note_mail(place, mail.id, reply, memory),
    }
    routed = evolve(routed, session=session, remember=remember)
    ask = Ask(session=session, address=address, request=request_of(mail, routed.id, session))
    command = command_or(ask) if policy.commands else ask
    if joined := _pause_joined(place, reply, policy, memory):
        paused = evolve(joined, since=now, note=JOINED)
        routed = pauses.pausing(routed, session, paused, memory)
    is_paused = joined or slots.PAUSED.get(memory, session)
    if is_paused and (command is ask or not is_from_staff(mail, policy)):
        kept = keeping.lines(mail, routed.id, session)
        return evolve(routed, decision=observe(Reason.PAUSED), effects=tuple(kept))

    routed, due = _paced(routed, policy, memory, now)
    if mail.unreadable:
        return _refused(routed, mail.unreadable, address, policy)
    if command is not ask:
        return evolve(routed, effects=(command,))
    ask = evolve(ask, not_before=due)
    # Whatever a policy of the user's own admits, only mail that ours would can decide.
    may_decide = admit(mail, policy).verdict is Verdict.ANSWER
    decided = may_decide and route_answer(mail, routed, ask, policy, memory, now)
    return decided or evolve(routed, effects=(ask,))


def _pause_joined(
    place: Place, reply: Reply, policy: EmailPolicy, memory: Memory
) -> pauses.Paused | None:
    """For someone new to the thread: the pause of an outsider who would get the answer too."""
    others = conversations.places_in(place.thread, memory)
    if any(other.session == place.session for other in others):
        return None
    outsiders = {canonical(a) for a in reply.to + reply.cc if not policy.is_staff(a)}
    sessions = (other.session for other in others if canonical(other.correspondent) in outsiders)
    return next(filter(None, (pauses.PAUSED.get(memory, each) for each in sessions)), None)


def _once(routed: Routed, mail: Mail, memory: Memory) -> Routed:
    """A mail that comes again keeps its record, though its text may not be the same."""
    likeness = digest(mail.id or "", mail.sender, mail.date)
    earlier = slots.COPY.get(memory, likeness)
    if mail.group and not earlier:  # a release took the list for the sender
        earlier = slots.COPY.get(memory, digest(mail.id or "", canonical(mail.group), mail.date))
    record_id = earlier[0] if earlier and _is_same(mail, *earlier[1:]) else routed.id
    remember = slots.COPY.put(likeness, value=[record_id, mail.is_bulk, mail.source_digest])
    return evolve(routed, id=record_id, remember=remember)


def _is_same(mail: Mail, was_bulk: bool, source_digest: str | None = None) -> bool:
    """Whether it is the earlier mail that had its id, sender and date."""
    if mail.id and was_bulk != mail.is_bulk:
        return True  # a list changes the subject and the text
    if source_digest is None:
        # Stored by a release that kept no digest, and that parted text from quotes differently.
        return bool(mail.id or mail.date)
    return bool(source_digest) and source_digest == mail.source_digest


def _paced(routed: Routed, policy: EmailPolicy, memory: Memory, now: float) -> tuple[Routed, float]:
    most = policy.max_answers_per_hour
    recent = [due for due in slots.PACE.get(memory, routed.sender) or [] if due > now - _HOUR]
    due = recent[-most] + _HOUR if len(recent) >= most else now
    remember = {**routed.remember, **slots.PACE.put(routed.sender, value=[*recent, due][-most:])}
    warning = "over max_answers_per_hour, so this turn waits" if due > now else ""
    return evolve(routed, remember=remember, warning=warning), due


def _refused(routed: Routed, why: str, address: Json, policy: EmailPolicy) -> Routed:
    is_told = policy.review == "off" and policy.failure_notices
    refusal = Say(
        session=routed.session or "",
        address=address,
        text=f"I could not read your mail: {why}.",
        error=None if is_told else f"a mail of {routed.sender} was not read: {why}",
    )
    return evolve(routed, decision=ignore(Reason.TOO_LARGE), effects=(refusal,), warning=why)
