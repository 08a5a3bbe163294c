"""Colleagues who take a conversation over, or give it back.

1. A mail from staff to an outsider pauses the outsider's session and the colleague's own.
2. Their `!pause` and `!resume` hold for every session of the thread, whoever else gets that mail.
3. Neither needs `allow`, nor asks a user's `admission`. Any other mail of theirs is ordinary.
4. A colleague who then writes to the bot alone gets their own session back, and no other.
"""

from collections.abc import Iterable

from attrs import evolve

from threadwise.domain.conversation import commands
from threadwise.domain.email import conversations, keeping, sides, threads
from threadwise.domain.email.admission import is_from_staff
from threadwise.domain.email.conversations import Place
from threadwise.domain.email.facts import recorded
from threadwise.domain.email.mail import Mail
from threadwise.domain.email.policy import EmailPolicy
from threadwise.domain.email.replies import reply_to
from threadwise.domain.email.requests import message_of
from threadwise.domain.email.responses import bare_text
from threadwise.domain.routing import pauses
from threadwise.domain.routing.effects import Routed, Say, command_in
from threadwise.domain.routing.memory import Memory
from threadwise.domain.routing.standalone import Updated
from threadwise.domain.routing.verdict import Reason, answer, observe

WROTE_TO_OUTSIDER = "a colleague wrote to an outsider"
NO_CONVERSATION = "I know no conversation in this thread. Reply to one of its mails."


def route_staff(mail: Mail, policy: EmailPolicy, memory: Memory, now: float) -> Routed | None:
    """None for an ordinary mail."""
    if not is_from_staff(mail, policy):
        return None
    command = command_in(bare_text(mail))
    is_command = command in ("pause", "resume")
    if not (is_command or sides.outsiders(mail, policy)):
        return None
    own, known = sides.of_sender(mail, policy), sides.in_thread(mail, memory)
    decision = answer(Reason.STAFF_COMMAND) if is_command else observe(Reason.TAKEN_OVER)
    routed = evolve(recorded(mail, decision, policy), session=own.session)
    if command == "resume":
        routed, told = _resuming(routed, [*known, own], memory)
    elif known or sides.outsiders(mail, policy):
        places = sides.each_once([*known, *sides.of_newcomers(mail, known, policy), own])
        if is_command:
            routed = _listing(routed, places, memory)
        else:
            routed = keeping.kept(routed, mail, places, policy, memory)
            places = _written_to(mail, places, memory)
        note = "" if is_command else WROTE_TO_OUTSIDER
        routed, told = pausing(routed, mail, places, memory, now, note), commands.PAUSED
    else:
        told = NO_CONVERSATION
    if not is_command:
        return routed
    reply = evolve(reply_to(mail, policy), to=own.correspondent, cc=())
    notice = Say(session=own.session, address=conversations.address_of(own, reply), text=told)
    ids = threads.index(own.thread, mail.sender, threads.links(mail, policy), memory)
    routed = evolve(routed, effects=(*routed.effects, notice), remember={**routed.remember, **ids})
    return routed.noting(command=command)


def pausing(
    routed: Routed, mail: Mail, places: Iterable[Place], memory: Memory, now: float, note: str = ""
) -> Routed:
    paused = pauses.Paused(
        by=mail.sender, by_name=message_of(mail, "").sender_name, since=now, note=note
    )
    for place in places:
        routed = pauses.pausing(routed, place.session, paused, Updated(memory, routed.remember))
    return routed


def given_back(mail: Mail, policy: EmailPolicy, memory: Memory) -> str | None:
    """The session that an ordinary mail resumes, if any."""
    if not is_from_staff(mail, policy):
        return None
    paused = pauses.PAUSED.get(memory, session := sides.of_sender(mail, policy).session)
    return session if paused and paused.note == WROTE_TO_OUTSIDER else None


def _resuming(routed: Routed, places: list[Place], memory: Memory) -> tuple[Routed, str]:
    sessions = dict.fromkeys(place.session for place in places)
    paused = [session for session in sessions if pauses.PAUSED.get(memory, session)]
    for session in paused:
        routed = pauses.resuming(routed, session)
    return routed, commands.RESUMED if paused else commands.NOT_PAUSED


def _listing(routed: Routed, places: list[Place], memory: Memory) -> Routed:
    """So that a resume finds those who have not written yet."""
    remember = dict(routed.remember)
    for place in places:
        remember |= conversations.note_side(place, Updated(memory, remember))
    return evolve(routed, remember=remember)


def _written_to(mail: Mail, places: list[Place], memory: Memory) -> list[Place]:
    """An outsider may be written to at their Reply-To."""

    def addresses(place: Place) -> tuple[str, ...]:
        latest = conversations.latest_reply(place, memory)
        return place.correspondent, *(latest.to if latest else ())

    return [place for place in places if any(map(mail.involves, addresses(place)))]
