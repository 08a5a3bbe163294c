"""A mail account's rules."""

from collections.abc import Sequence

from attrs import evolve, frozen

from threadwise.domain.conversation.turn import Context, Conversation, Message
from threadwise.domain.delivery.layout import LetterLayout
from threadwise.domain.delivery.steps import Envelope, Step
from threadwise.domain.email import conversations, outbound, threads
from threadwise.domain.email.admission import admit
from threadwise.domain.email.catch_up import written_at
from threadwise.domain.email.conversations import Place
from threadwise.domain.email.facts import facts_of
from threadwise.domain.email.mail import Mail
from threadwise.domain.email.policy import EmailPolicy
from threadwise.domain.email.replies import reply_to
from threadwise.domain.email.responses import route_answer
from threadwise.domain.inputs.text import one_line, shorten, utc_time
from threadwise.domain.inputs.wire import Json
from threadwise.domain.jobs.review import Frozen, Review
from threadwise.domain.routing import hooks, slots
from threadwise.domain.routing.effects import Ask, Bounce, Request, Routed, Say, command_or
from threadwise.domain.routing.keys import digest
from threadwise.domain.routing.memory import Memory, Updates
from threadwise.domain.routing.targets import Destination, Target
from threadwise.domain.routing.verdict import Decision, Reason, Verdict, ignore

MAX_QUOTE_CHARACTERS = 20_000
_HOUR = 3600


@frozen
class EmailRules:
    policy: EmailPolicy

    layout = LetterLayout()

    @property
    def identity(self) -> str:
        return self.policy.address

    @property
    def oversight(self) -> Review:
        policy = self.policy
        return Review(
            mode=policy.review,
            account=policy.review_account,
            channel=policy.review_channel,
            who=policy.reviewers,
            failure_notices=policy.failure_notices,
        )

    def admit(self, mail: Mail) -> Decision:
        """No policy may have the bot answer itself, or nobody."""
        if self.policy.is_own(mail.sender) or len(mail.authors) != 1:
            return admit(mail, self.policy)
        return hooks.decide(mail, self.policy, admit)

    def route(self, mail: Mail, memory: Memory, now: float) -> Routed:
        if mail.unfetched:
            return Routed(
                id=f"unfetched:{mail.unfetched}",
                sender="",
                channel=self.policy.address,
                decision=ignore(Reason.UNREADABLE),
                warning="the server cannot hand this mail over; it is read as soon as it can",
            )
        decision = self.admit(mail)
        thread = threads.find_thread(mail, self.policy, memory)
        if decision.verdict is Verdict.ANSWER:
            routed = self._answer(mail, thread, decision, memory, now)
        else:
            routed = self._ignore(mail, thread, decision, memory)
        if self.policy.admission and decision != admit(mail, self.policy):
            return routed.noting(decided_by="admission")
        return routed

    def _answer(
        self, mail: Mail, thread: str, decision: Decision, memory: Memory, now: float
    ) -> Routed:
        policy = self.policy
        mail = evolve(mail, thread=thread)
        session = hooks.key_of(mail, policy, threads.session_key)
        place = Place(session=session, thread=thread, correspondent=mail.authors[0].address)
        reply = conversations.narrowed(reply_to(mail, policy), place, policy, memory)
        address = conversations.address_of(place, reply)

        recent = [due for due in slots.PACE.get(memory, mail.sender) or [] if due > now - _HOUR]
        due = (
            recent[-policy.max_answers_per_hour] + _HOUR
            if len(recent) >= policy.max_answers_per_hour
            else now
        )
        # A list changes a mail's subject and text, so its copy is known by the rest.
        likeness = digest(mail.id or "", mail.sender, mail.date)
        first_copy, was_bulk = (mail.id and slots.COPY.get(memory, likeness)) or (None, False)
        own_id = _record_id(mail, threads.fingerprint(mail))
        record_id = first_copy if first_copy and was_bulk != mail.is_bulk else own_id
        routed = Routed(
            id=record_id,
            sender=mail.sender,
            channel=policy.address,
            decision=decision,
            thread=thread,
            session=session,
            facts=facts_of(mail, policy),
            remember={
                **threads.index(thread, mail.sender, threads.links(mail, policy), memory),
                **conversations.note_mail(place, mail.id, reply, memory),
                **slots.COPY.put(likeness, value=[record_id, mail.is_bulk]),
                **slots.PACE.put(mail.sender, value=[*recent, due][-policy.max_answers_per_hour :]),
            },
            warning="over max_answers_per_hour, so this turn waits" if due > now else "",
        )
        if mail.unreadable:
            is_told = policy.review == "off" and policy.failure_notices
            refusal = Say(
                session=session,
                address=address,
                text=f"I could not read your mail: {mail.unreadable}.",
                error=None
                if is_told
                else f"a mail of {mail.sender} was not read: {mail.unreadable}",
            )
            return evolve(
                routed,
                decision=ignore(Reason.TOO_LARGE),
                effects=(refusal,),
                warning=mail.unreadable,
            )
        ask = Ask(
            session=session,
            address=address,
            request=_request(mail, routed.id, session),
            not_before=due,
        )
        # Whatever a policy of the user's own admits, only mail that ours would can decide.
        may_decide = admit(mail, policy).verdict is Verdict.ANSWER
        decided = may_decide and route_answer(mail, routed, ask, policy, memory, now)
        return decided or evolve(routed, effects=(command_or(ask),))

    def place_of(self, address: Json) -> tuple[str, str]:
        return "", address["place"]["thread"]

    def afterwards(self, address: Json) -> Json:
        """Whoever is taken off the thread meanwhile does not get it."""
        return address | {"follows": True}

    def _ignore(self, mail: Mail, thread: str, decision: Decision, memory: Memory) -> Routed:
        jobs = filter(None, (slots.SENT.get(memory, digest(id_)) for id_ in mail.bounced_ids))
        bounces = tuple(Bounce(job_id=job_id) for job_id in list(jobs)[:1])
        warning = f"the mail of job {bounces[0].job_id} bounced" if bounces else ""
        if decision.reason == Reason.NOT_AUTHENTICATED:
            warning = (
                "an allowed sender failed authentication: a forgery, or check trusted_authserv_ids"
            )
        # A forged or list copy that was ignored must not make the real mail look like a repeat.
        copy = digest(threads.fingerprint(mail), "ignored")
        return Routed(
            id=_record_id(mail, copy),
            sender=mail.sender,
            channel=self.policy.address,
            decision=decision,
            thread=thread,
            facts=facts_of(mail, self.policy),
            effects=bounces,
            warning=warning,
        )

    def is_from(self, entries: tuple[str, ...], routed: Routed) -> bool:
        return self.policy.covers(entries, routed.sender)

    def resolve(self, target: Target, memory: Memory, found: None) -> Destination:
        return outbound.resolve(target, self.policy, memory)

    def envelope(self, step: Step, address: Json, memory: Memory) -> Envelope:
        return outbound.envelope(step, address, self.policy, memory)

    def freeze(self, step: Step, address: Json, memory: Memory) -> Frozen:
        return outbound.freeze(step, address, self.policy, memory)

    def settle(self, step: Step, address: Json, memory: Memory) -> Updates:
        return outbound.settle(step, address, memory)

    def thread_context(self, thread: Sequence[Mail], before: str) -> tuple[Context, ...]:
        """A mail brings its own context, as quotes."""
        return ()


def _record_id(mail: Mail, fingerprint: str) -> str:
    return f"{mail.id}{fingerprint[:16]}" if mail.id else fingerprint


def _request(mail: Mail, record_id: str, session: str) -> Request:
    quote = Context(kind="quote", text=shorten(mail.quoted, MAX_QUOTE_CHARACTERS))
    return Request(
        conversation=Conversation(id=mail.thread or "", title=mail.subject, kind="direct"),
        message=Message(
            id=mail.id or record_id,
            sender=mail.sender,
            sender_name=one_line(mail.authors[0].name or mail.sender),
            text=mail.text,
            files=mail.files,
            sent_at=utc_time(written_at(mail.date) or mail.arrived_at),
            to=mail.to,
            cc=mail.cc,
        ),
        context=(quote,) if mail.quoted else (),
        overhears=(session,),
        takes_notes_of=session,
    )
