"""What people do in the bot's own mailbox, as its sent and drafts folders show it.

1. The bot's own mail, other automatic mail, and a mail that was seen before are passed over.
2. A draft that was sent enters the history as it was sent, and pauses nothing.
3. Any other mail pauses its thread's sessions, and is context for those who got it. A reply also
   does so where there is none yet: the mail that it answers may still wait in the inbox.
4. A draft that vanishes is discarded. If it then turns up as sent, the agent is not told so.
"""

from attrs import evolve

from threadwise.domain.conversation.drafts import DISCARD
from threadwise.domain.conversation.history import with_file_names
from threadwise.domain.conversation.turn import Message
from threadwise.domain.email import drafts, keeping, sides, staff, threads
from threadwise.domain.email.conversations import Place
from threadwise.domain.email.drafts import PutDraft
from threadwise.domain.email.facts import record_id
from threadwise.domain.email.mail import Mail
from threadwise.domain.email.policy import EmailPolicy
from threadwise.domain.email.requests import message_of
from threadwise.domain.inputs.wire import Json
from threadwise.domain.jobs.reviewed import BY_HAND, DISCARDED
from threadwise.domain.routing import slots
from threadwise.domain.routing.effects import Choose, Effect, Note, Routed, SentByHand
from threadwise.domain.routing.keys import digest
from threadwise.domain.routing.memory import Memory
from threadwise.domain.routing.standalone import Updated
from threadwise.domain.routing.verdict import Reason, ignore, observe


def route_sent(mail: Mail, policy: EmailPolicy, memory: Memory, now: float) -> Routed:
    is_ours = mail.id and slots.SENT.get(memory, digest(mail.id))
    if is_ours or mail.automatic or _was_seen(mail, memory):
        return _passed_over(policy)
    mail = evolve(mail, thread=threads.find_thread(mail, policy, memory))
    seen: Json = {}
    for name in _names(mail):
        seen |= slots.BY_HAND.put(name, value=True)
    routed = Routed(
        id=record_id(mail, digest(threads.fingerprint(mail), "sent")),
        sender=mail.sender,
        channel=policy.address,
        decision=observe(Reason.ANSWERED_BY_HAND),
        thread=mail.thread,
        facts={"kind": "by hand"},
        remember=seen,
    ).noting(id=mail.id)
    if candidates := drafts.likeliest(mail, memory):
        if candidates[0].state == "sent":
            return _passed_over(policy)
        return _draft_sent(routed, mail, candidates, policy, memory)
    known = sides.in_thread(mail, memory)
    places = [*known, *sides.of_newcomers(mail, known, policy)]
    if not (known or (places and mail.references)):
        return _passed_over(policy)
    routed = keeping.kept(routed, mail, places, policy, memory)
    first = (keeping.reached(mail, places) or places)[0]
    routed = _indexed(evolve(routed, session=first.session), mail, first, policy, memory)
    return staff.pausing(routed, mail, places, memory, now)


def route_vanished(draft_id: str, policy: EmailPolicy, memory: Memory, now: float) -> Routed:
    draft = drafts.with_id(draft_id, memory)
    if not (draft and draft.is_in_folder):
        return _passed_over(policy)
    by = Message(id=draft.id, sender=BY_HAND, sender_name=BY_HAND, text=DISCARD)
    discard = Choose(question_id=draft.question, option=DISCARD, message=by, at=now, is_review=True)
    was_sent = draft.state == "perhaps sent"
    return Routed(
        id=f"vanished:{draft.id}",
        sender=policy.address,
        channel=policy.address,
        decision=ignore(Reason.DRAFT_VANISHED),
        thread=draft.side.thread,
        session=draft.side.session,
        facts={"kind": "by hand", "question": draft.question},
        effects=(discard, _untold(draft)) if was_sent else (discard,),
        remember=drafts.becomes(draft, "sent" if was_sent else "vanished"),
    )


def is_copy(mail: Mail, policy: EmailPolicy, memory: Memory) -> bool:
    """Whether a mail in the inbox left this mailbox. A person may send under their own address."""
    is_draft = policy.is_staff(mail.sender) and drafts.with_id(mail.id, memory)
    return bool(is_draft or (mail.id and slots.BY_HAND.get(memory, _names(mail)[0])))


def _was_seen(mail: Mail, memory: Memory) -> bool:
    return any(slots.BY_HAND.get(memory, name) for name in _names(mail))


def _names(mail: Mail) -> list[str]:
    """A mail program and its server may each keep a copy, under different ids."""
    said = digest(mail.sender, mail.date, *mail.to, *mail.references[-1:], mail.text)
    return [digest(mail.sender, mail.id), said] if mail.id else [said]


def _draft_sent(
    routed: Routed, mail: Mail, candidates: list[PutDraft], policy: EmailPolicy, memory: Memory
) -> Routed:
    draft, place = candidates[-1], candidates[-1].side
    # Of several that wait, none is closed: the one that it was will vanish.
    is_known = len(candidates) == 1 or draft.state == "vanished"
    message = message_of(mail, routed.id)
    effects: list[Effect] = [
        SentByHand(
            question_id=draft.question if is_known else "",
            session=place.session,
            message_id=message.id,
            text=with_file_names(message.text, message.files),
        )
    ]
    if draft.state == "vanished":
        effects.append(_untold(draft))
    remember = {**routed.remember, **keeping.noted(mail, place, policy, memory)}
    for each in [draft] if is_known else candidates:
        remember |= drafts.becomes(each, "sent" if is_known else "perhaps sent")
    routed = evolve(
        routed,
        decision=observe(Reason.DRAFT_SENT),
        thread=place.thread,
        session=place.session,
        effects=tuple(effects),
        remember=remember,
    )
    return _indexed(
        routed.noting(question=is_known and draft.question), mail, place, policy, memory
    )


def _untold(draft: PutDraft) -> Note:
    """It takes back the note that the draft was discarded."""
    return Note(scope=draft.side.session, kind=DISCARDED, text="")


def _indexed(
    routed: Routed, mail: Mail, place: Place, policy: EmailPolicy, memory: Memory
) -> Routed:
    memory = Updated(memory, routed.remember)
    remember = {
        **routed.remember,
        **threads.index(place.thread, "", threads.links(mail, policy), memory),
        **threads.index_subject(place.thread, mail.subject, mail.to + mail.cc, memory),
    }
    return evolve(routed, remember=remember)


def _passed_over(policy: EmailPolicy) -> Routed:
    """A store records an id once, so all such mail shares one record."""
    return Routed(
        id="passed-over", sender="", channel=policy.address, decision=ignore(Reason.OWN_MESSAGE)
    )
