"""Streaming yields to answers where a server limits an account's rate.

By the time that the server refuses, nothing is left for the answers. So its limit is modelled.

1. Every step spends one of a burst, which refills steadily. A refusal shows that all is spent.
2. A complete answer never waits for the model.
3. A step of an unfinished one goes only if that leaves what all running turns need to finish, and
   some to spare for turns that have not begun. An edit leaves more, so first words come first.
"""

from collections.abc import Mapping

from attrs import evolve, field, frozen

from threadwise.domain.delivery.layout import RateLimit
from threadwise.domain.delivery.steps import Action, NotSent, Outcome, Step

_SPARE_AFTER_POST = 2
_SPARE_AFTER_EDIT = 3
# What comes back within this time is as good as there.
_TOLERABLE_DELAY_SECONDS = 2
# A turn that is not heard of for so long has ended, or has gone to another gateway.
_NEED_LASTS_SECONDS = 15


@frozen
class Pace:
    """One account's use of its limit."""

    spent: float = 0
    spent_at: float = 0
    needs: Mapping[str, tuple[int, float]] = field(factory=dict)
    """For each job, the steps that it needs to finish, and until when that holds."""

    def needing(self, job_id: str, steps: int, now: float) -> "Pace":
        needs = {**self.needs, job_id: (steps, now + _NEED_LASTS_SECONDS)}
        return evolve(self, needs={job: n for job, n in needs.items() if n[0] and n[1] > now})

    def allows_update(self, step: Step, limit: RateLimit, now: float) -> bool:
        left = self._left(limit, now) - 1
        needed = sum(steps for steps, until in self.needs.values() if until > now)
        spare = _SPARE_AFTER_POST if step.action is Action.POST else _SPARE_AFTER_EDIT
        return left >= 0 and left + limit.per_second * _TOLERABLE_DELAY_SECONDS >= needed + spare

    def spending(self, limit: RateLimit, now: float) -> "Pace":
        return evolve(self, spent=limit.burst - max(self._left(limit, now) - 1, 0), spent_at=now)

    def after(self, outcome: Outcome, limit: RateLimit, now: float) -> "Pace":
        if isinstance(outcome, NotSent) and outcome.retry_after_seconds is not None:
            return evolve(self, spent=limit.burst, spent_at=now)
        return self

    def _left(self, limit: RateLimit, now: float) -> float:
        refilled = max(now - self.spent_at, 0) * limit.per_second
        return limit.burst - max(self.spent - refilled, 0)
