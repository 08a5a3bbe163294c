"""Recorded traffic under other settings: the same rules, run on each message's recorded facts."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from attrs import evolve, frozen

from threadwise.domain.audit.records import MessageRecord
from threadwise.domain.chat import facts as chat_facts
from threadwise.domain.chat.message import ChatMessage
from threadwise.domain.chat.policy import ChatPolicy
from threadwise.domain.chat.routing import ChatRouter
from threadwise.domain.email import facts as mail_facts
from threadwise.domain.email import threads
from threadwise.domain.email.policy import EmailPolicy
from threadwise.domain.email.rules import EmailRules
from threadwise.domain.inputs.wire import Json
from threadwise.domain.matrix.policy import MatrixPolicy, inherited, names_channel
from threadwise.domain.mattermost.policy import MattermostPolicy
from threadwise.domain.routing import hooks
from threadwise.domain.routing.verdict import Decision, Reason, Verdict, ignore


@frozen
class Replayed:
    record: MessageRecord
    decision: Decision
    session: str | None


@frozen
class Regrouping:
    """Several sessions on one side are one on the other."""

    one: str
    several: tuple[str, ...]


@frozen(kw_only=True)
class Difference:
    compared: int
    verdicts: tuple[Replayed, ...]
    """The messages whose verdict would change."""
    merges: tuple[Regrouping, ...]
    splits: tuple[Regrouping, ...]


def replay(records: Sequence[MessageRecord], policy: ChatPolicy | EmailPolicy) -> Difference:
    """`records` are one account's, oldest first."""
    if isinstance(policy, EmailPolicy):
        return _compare(_replay_mail(_of_kind("mail", records), policy))
    return _compare(_replay_chat(_of_kind("chat", records), policy))


def _of_kind(kind: str, records: Iterable[MessageRecord]) -> list[MessageRecord]:
    return [record for record in records if record.facts.get("kind") == kind]


def _replay_chat(records: Sequence[MessageRecord], policy: ChatPolicy) -> Iterator[Replayed]:
    if isinstance(policy, MattermostPolicy):
        named = (record for record in records if "username" in record.facts)
        policy = policy.with_ids({r.sender_name: r.sender for r in named})
    memory: Json = {}
    answered: set[tuple[str, str]] = set()
    followed_anyway: set[tuple[str, str]] = set()
    for record in records:
        thread = (record.channel, record.thread)
        message = chat_facts.from_facts(record.id, record.channel, record.sender, record.facts)
        if message.author == "self" and record.thread and thread in answered:
            continue  # an answer, which other settings might never have given
        if message.in_followed_thread and thread not in answered:
            followed_anyway.add(thread)  # since before the records begin, or because of a send
        if record.verdict == Verdict.ANSWER:
            answered.add(thread)
        message = evolve(message, in_followed_thread=thread in followed_anyway)
        message, here = _in_its_room(message, policy, record.facts)
        try:
            routed = ChatRouter(here).route(message, memory, record.received_at)
        except hooks.PolicyError:
            yield Replayed(record, ignore(Reason.POLICY_ERROR), None)
            continue
        memory |= routed.remember
        if message.author != "self":
            yield Replayed(record, routed.decision, routed.session)


def _in_its_room(
    message: ChatMessage, policy: ChatPolicy, facts: Json
) -> tuple[ChatMessage, ChatPolicy]:
    if not isinstance(policy, MatrixPolicy):
        return message, policy
    policy = inherited(policy, facts.get("predecessors", ()), message.channel)
    is_direct = facts.get("two_members", False) and not names_channel(policy, message.channel)
    return evolve(message, is_direct=is_direct), policy


def _replay_mail(records: Sequence[MessageRecord], policy: EmailPolicy) -> Iterator[Replayed]:
    memory: Json = {}
    by_gmail = policy.session_keying == "gmail_thread_id"
    for record in records:
        if record.reason == Reason.TOO_LARGE:
            continue
        mail = mail_facts.from_facts(record.sender, record.facts)
        # The recorded thread is better, where it holds: it drew on the bot's own mail too.
        holds = by_gmail == record.facts.get("threaded_by_gmail", False)
        thread = record.thread if holds else threads.find_thread(mail, policy, memory)
        try:
            decision, session = EmailRules(policy).admit(mail), None
            if decision.verdict is Verdict.ANSWER:
                session = hooks.key_of(evolve(mail, thread=thread), policy, threads.session_key)
                memory |= threads.index(thread, mail.sender, threads.links(mail, policy), memory)
        except hooks.PolicyError:
            decision, session = ignore(Reason.POLICY_ERROR), None
        yield Replayed(record, decision, session)


def _compare(replayed: Iterable[Replayed]) -> Difference:
    everything = list(replayed)
    moves = [
        (each.record.session, each.session)
        for each in everything
        if each.record.session and each.session
    ]
    return Difference(
        compared=len(everything),
        verdicts=tuple(each for each in everything if each.decision.verdict != each.record.verdict),
        merges=_regroupings((new, old) for old, new in moves),
        splits=_regroupings(moves),
    )


def _regroupings(pairs: Iterable[tuple[str, str]]) -> tuple[Regrouping, ...]:
    groups: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for one, other in pairs:
        groups[one][other] = None
    return tuple(Regrouping(one, tuple(group)) for one, group in groups.items() if len(group) > 1)
