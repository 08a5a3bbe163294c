"""The checks that a recorded message met. They come in a fixed order, so its reason tells which."""

from collections.abc import Mapping, Sequence

from attrs import frozen

from threadwise.domain.inputs.wire import Json
from threadwise.domain.routing.verdict import Reason


@frozen
class Check:
    """A question about a message, its answer, and the setting that it consults."""

    question: str
    answer: bool
    setting: str | None = None


@frozen
class Checklist:
    """For messages whose facts are of that `kind`. Each check has the answer that decides."""

    kind: str
    in_order: Mapping[Reason, Check]
    by_themselves: Mapping[Reason, Check]


SENDER = {
    Reason.OWN_MESSAGE: Check("Is it the bot's own?", True),
    Reason.AUTOMATIC: Check("Is it a notice, or written by a machine?", True),
}
ALLOWED = {Reason.SENDER_NOT_ALLOWED: Check("Is the sender allowed?", False, "allow")}
_ANYWHERE = {
    Reason.POLICY_ERROR: Check("Did your own policy function work? The log has its error.", False),
    Reason.UNREADABLE: Check("Could the rules read it? The log has the error.", False),
    Reason.CHOICE: Check("Does it answer an open question that its sender may decide?", True),
    Reason.MAY_NOT_DECIDE: Check("It answers an open question. May its sender decide that?", False),
    Reason.PAUSED: Check("Has a person taken the session over?", True),
    Reason.NO_DRAFT: Check("It is in a review's thread. Is it about a draft that waits?", False),
    Reason.FORGOTTEN: Check("Was its record erased by `threadwise forget`?", True),
}


def checks_met(reason: str, facts: Json, lists: Sequence[Checklist]) -> list[Check]:
    """The last check is the one that decided. The last list is for facts of no known kind."""
    for by_themselves in (_ANYWHERE, *(each.by_themselves for each in lists)):
        if reason in by_themselves:
            return [by_themselves[Reason(reason)]]
    checks = next((each for each in lists if each.kind == facts.get("kind")), lists[-1]).in_order
    if facts.get("decided_by") == "admission" or reason not in checks:
        return [Check(f"Did your own function give the reason {reason!r}?", True, "admission")]
    met = []
    for each, check in checks.items():
        if each == reason:
            met.append(Check(check.question, check.answer, facts.get("decided_by", check.setting)))
            break
        met.append(Check(check.question, not check.answer, check.setting))
    return met
