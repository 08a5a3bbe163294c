"""Delivery: store the next step, perform it, store its outcome, until the answer is shown."""

import logging
from functools import partial

from attrs import evolve, frozen

from threadwise.app.logs import log
from threadwise.app.runtime.connection import Connection
from threadwise.app.runtime.pending import PendingChanges
from threadwise.domain.conversation.answer import Answer
from threadwise.domain.delivery.reconcile import Undeliverable, after_try, is_failure, next_step
from threadwise.domain.delivery.steps import Delivered, Outcome, Step, Unknown
from threadwise.domain.jobs.pacing import retry_delay_seconds
from threadwise.domain.routing.memory import Memory, Updates
from threadwise.ports.clock import Clock
from threadwise.ports.store import LEASE_SECONDS, LeaseLost, Stepped
from threadwise.ports.transport import Rules


@frozen
class TryAgain:
    after_seconds: float
    fault: str | None
    """None if the server only asked to wait."""


class Delivery:
    def __init__(
        self, pending: PendingChanges, connection: Connection, rules: Rules, clock: Clock
    ) -> None:
        self._pending = pending
        self._job = pending.job
        self._connection = connection
        self._rules = rules
        self._clock = clock
        # A stored step may have been performed by a process that died before it could say so.
        self.steps = [evolve(step, tries=max(step.tries, 1)) for step in self._job.steps]

    async def reconcile(self, answer: Answer, *, complete: bool) -> TryAgain | Undeliverable | None:
        """Returns None once the platform shows `answer`. The caller commits the last outcome."""
        while True:
            step = next_step(
                self._job.id, answer, self._rules.layout, self.steps, complete=complete
            )
            if not isinstance(step, Step):
                return step
            step = await self._commit_to(step)
            outcome = await self._perform(step)
            step = after_try(step, outcome)
            self._pending.note(Stepped(partial(self._concluded, step)))
            self.steps[step.number :] = [step]
            self._log(step, outcome)
            if not step.settled:
                fault = self._connection.redacted(outcome.detail) if is_failure(outcome) else None
                return TryAgain(retry_delay_seconds(step), fault)

    async def _commit_to(self, step: Step) -> Step:
        """Storing the step also proves the lease, unless the process stalled on the way."""
        while True:
            began = self._clock.now()
            step = await self._pending.commit(Stepped(partial(self._addressed, step))) or step
            if not self._pending.is_shared or self._clock.now() - began < LEASE_SECONDS / 2:
                return step

    def _addressed(self, step: Step, memory: Memory) -> tuple[Step, Updates]:
        if step.started_at:
            return step, {}
        step = evolve(step, started_at=self._clock.now())
        envelope = self._rules.envelope(step, self._job.address, memory)
        return evolve(step, envelope=envelope.fields), envelope.remember

    def _concluded(self, step: Step, memory: Memory) -> tuple[Step, Updates]:
        return step, self._rules.settle(step, self._job.address, memory) if step.settled else {}

    async def _perform(self, step: Step) -> Outcome:
        try:
            return await self._connection.transport.perform(step)
        except LeaseLost:
            raise
        except Exception as error:
            log(logging.ERROR, "transport failed", account=self._job.account, trace=error)
            return Unknown(f"the transport raised {type(error).__name__}")

    def _log(self, step: Step, outcome: Outcome) -> None:
        name = type(outcome).__name__.lower()
        self._connection.metrics.step_tried(step.action, name)
        log(
            logging.WARNING if outcome.detail else logging.INFO,
            step.action,
            outcome=name,
            account=self._job.account,
            step=step.key,
            id=outcome.message_id if isinstance(outcome, Delivered) else None,
            error=outcome.detail,
        )
