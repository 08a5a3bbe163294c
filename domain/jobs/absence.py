"""An agent that is away: who may try it, and when. The pauses are those of backoff.py.

1. Once a turn has found the agent away, no turn asks it until the pause is over.
2. Then one turn probes, and the others wait for the result.
3. The agent is back when a turn that began since gets any other reply, or is not turned away for
   a while: a good answer may take minutes.
4. A turn that was turned away itself lets the others probe first, and all the more if the agent
   may have read it. The fault may be its message's.
5. If the agent goes away under the same turn again and again, that turn waits ever longer.
"""

from attrs import evolve, frozen

from threadwise.domain.jobs import backoff

_BELIEVED_AFTER_SECONDS = 3
_RESULT_SECONDS = 1
_OTHERS_FIRST_SECONDS = 0.5
_CHANCE_RELAPSES = 2
_LONGEST_APART_SECONDS = 600


@frozen(kw_only=True)
class Absence:
    detail: str
    failures: int
    refusal_seconds: float
    """How long the agent took to turn the latest turn away."""
    retry_at: float
    probed_at: float | None = None


def turned_away(
    absence: Absence | None, detail: str, asked_seconds: float | None, *, began: float, now: float
) -> Absence:
    # Turns that were under way together have found one absence, not several.
    failures = absence.failures + (began >= absence.retry_at) if absence else 1
    retry_at = now + backoff.AGENT.after(failures, asked_seconds)
    return Absence(
        detail=detail,
        failures=failures,
        refusal_seconds=now - began,
        retry_at=max(retry_at, absence.retry_at if absence else 0),
    )


def heard(absence: Absence | None, *, began: float) -> Absence | None:
    return absence if absence and began < absence.retry_at else None


def admit(absence: Absence | None, now: float) -> tuple[Absence | None, bool]:
    """Whether a turn may ask the agent now."""
    if absence is None:
        return None, True
    if now < absence.retry_at:
        return absence, False
    if absence.probed_at is None:
        return evolve(absence, probed_at=now), True
    return absence, now >= absence.probed_at + absence.refusal_seconds + _BELIEVED_AFTER_SECONDS


@frozen
class Record:
    """How one turn has fared while it waits."""

    was_turned_away: bool = False
    may_have_been_read: bool = False
    relapses: int = 0
    """How often an agent that was well took it, and went away."""

    def after(self, *, was_reached: bool, was_well: bool) -> "Record":
        return Record(True, was_reached, self.relapses + (was_reached and was_well))


def pause_seconds(absence: Absence | None, now: float, record: Record) -> float:
    """For a turn that was not admitted, or was turned away."""
    pause = absence.retry_at - now if absence and now < absence.retry_at else _RESULT_SECONDS
    pause += _OTHERS_FIRST_SECONDS * (record.was_turned_away + record.may_have_been_read)
    if record.may_have_been_read and record.relapses > _CHANCE_RELAPSES:
        return max(pause, min(2.0**record.relapses, _LONGEST_APART_SECONDS))
    return pause
