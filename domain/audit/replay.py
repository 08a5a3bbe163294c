"""Recorded traffic under other settings: the same rules, run on each message's recorded facts."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from attrs import evolve, frozen

from threadwise.domain.audit.records import MessageRecord
from threadwise.domain.routing.verdict import Decision, Reason, Verdict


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


@frozen
class Replayer:
    """For accounts that are a `policy`: how to `route` their records whose facts are of `kind`."""

    policy: type
    kind: str
    route: Callable[[Sequence[MessageRecord], Any], Iterable[Replayed]]


def as_recorded(record: MessageRecord) -> Replayed:
    """For an answer to a question, from someone who is still heard. Its session is the question's."""
    return Replayed(record, Decision(record.verdict, record.reason), None)


def replay(
    records: Sequence[MessageRecord], policy: object, replayers: Iterable[Replayer]
) -> Difference | None:
    """`records` are one account's, oldest first. None if no replayer knows such a policy."""
    replayer = next((each for each in replayers if isinstance(policy, each.policy)), None)
    if replayer is None:
        return None
    fitting = [record for record in records if record.facts.get("kind") == replayer.kind]
    everything = list(map(_heeding_pause, replayer.route(fitting, policy)))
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


def _heeding_pause(replayed: Replayed) -> Replayed:
    """Rules know of no pause. Under any settings, it would have silenced what they answer."""
    if replayed.record.reason == Reason.PAUSED and replayed.decision.verdict == Verdict.ANSWER:
        return evolve(replayed, decision=as_recorded(replayed.record).decision)
    return replayed


def _regroupings(pairs: Iterable[tuple[str, str]]) -> tuple[Regrouping, ...]:
    groups: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for one, other in pairs:
        groups[one][other] = None
    return tuple(Regrouping(one, tuple(group)) for one, group in groups.items() if len(group) > 1)
