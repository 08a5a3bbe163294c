"""A mail account's rules."""

from collections.abc import Sequence

from attrs import evolve, frozen

from threadwise.domain.conversation.turn import Context
from threadwise.domain.delivery.layout import LetterLayout
from threadwise.domain.delivery.steps import Envelope, Step
from threadwise.domain.email import by_hand, keeping, outbound, sides, threads
from threadwise.domain.email.admission import admit
from threadwise.domain.email.answering import route_admitted
from threadwise.domain.email.facts import record_id, recorded
from threadwise.domain.email.mail import Mail
from threadwise.domain.email.policy import EmailPolicy
from threadwise.domain.email.staff import given_back, route_staff
from threadwise.domain.inputs.wire import Json
from threadwise.domain.jobs.review import Frozen, Review
from threadwise.domain.routing import hooks, pauses, slots
from threadwise.domain.routing.effects import Bounce, Routed
from threadwise.domain.routing.keys import digest
from threadwise.domain.routing.memory import Memory, Updates
from threadwise.domain.routing.standalone import Updated
from threadwise.domain.routing.targets import Destination, Target
from threadwise.domain.routing.verdict import Decision, Reason, Verdict, ignore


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
        policy = self.policy
        if mail.unfetched:
            return Routed(
                id=f"unfetched:{mail.unfetched}",
                sender="",
                channel=policy.address,
                decision=ignore(Reason.UNREADABLE),
                warning="the server cannot hand this mail over, or DNS its DKIM key; "
                "it is read as soon as it can be",
            )
        if mail.vanished_draft:
            return by_hand.route_vanished(mail.vanished_draft, policy, memory, now)
        if mail.is_from_sent_folder:
            return by_hand.route_sent(mail, policy, memory, now)
        found = evolve(mail, thread=threads.find_thread(mail, policy, memory))
        if by_hand.is_copy(mail, policy, memory):
            return self._ignore(found, ignore(Reason.OWN_MESSAGE), memory).noting(is_copy=True)
        if from_staff := route_staff(found, policy, memory, now):
            return from_staff
        decision = self.admit(mail)
        match decision.verdict:
            case Verdict.ANSWER:
                routed = self._answer(found, decision, memory, now)
            case Verdict.OBSERVE:
                routed = self._observe(found, decision, memory)
            case Verdict.IGNORE:
                routed = self._ignore(found, decision, memory)
        if policy.admission and decision != admit(mail, policy):
            return routed.noting(decided_by="admission")
        return routed

    def _answer(self, mail: Mail, decision: Decision, memory: Memory, now: float) -> Routed:
        if session := given_back(mail, self.policy, memory):
            memory = Updated(memory, pauses.PAUSED.put(session, value=None))
        routed = route_admitted(mail, decision, self.policy, memory, now)
        return pauses.resuming(routed, session) if session else routed

    def _observe(self, mail: Mail, decision: Decision, memory: Memory) -> Routed:
        policy = self.policy
        own = sides.of_sender(mail, policy)
        places = sides.each_once([*sides.in_thread(mail, memory), own])
        routed = evolve(self._ignore(mail, decision, memory), session=own.session)
        untrusted = admit(mail, policy).verdict is Verdict.IGNORE
        return keeping.kept(routed, mail, places, policy, memory, untrusted=untrusted)

    def place_of(self, address: Json) -> tuple[str, str]:
        return "", address["place"]["thread"]

    def afterwards(self, address: Json) -> Json:
        """Whoever is taken off the thread meanwhile does not get it."""
        return address | {"follows": True}

    def _ignore(self, mail: Mail, decision: Decision, memory: Memory) -> Routed:
        jobs = filter(None, (slots.SENT.get(memory, digest(id_)) for id_ in mail.bounced_ids))
        bounces = tuple(Bounce(job_id=job_id) for job_id in list(jobs)[:1])
        warning = f"the mail of job {bounces[0].job_id} bounced" if bounces else ""
        if decision.reason == Reason.NOT_AUTHENTICATED:
            warning = (
                "an allowed sender failed authentication: a forgery, or check trusted_authserv_ids"
            )
        # A forged or list copy that was ignored must not make the real mail look like a repeat.
        copy = digest(threads.fingerprint(mail), "ignored")
        routed = recorded(mail, decision, self.policy)
        return evolve(routed, id=record_id(mail, copy), effects=bounces, warning=warning)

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
