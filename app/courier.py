"""Delivery: store the next step, perform it, store its outcome, until the answer is shown."""

import logging
from functools import partial

from attrs import evolve, frozen

from threadwise.app.logs import log
from threadwise.domain.answer import Answer
from threadwise.domain.delivery import Undeliverable, after_try, next_step
from threadwise.domain.pacing import retry_delay_seconds
from threadwise.domain.routing import Memory, Updates
from threadwise.domain.steps import Delivered, Outcome, Step, Unknown
from threadwise.ports.clock import Clock
from threadwise.ports.store import LEASE_SECONDS, Job, LeaseLost, Store
from threadwise.ports.transport import Rules, Transport


@frozen
class TryAgain:
    after_seconds: float


class Courier:
    def __init__(
        self, job: Job, rules: Rules, transport: Transport, store: Store, clock: Clock
    ) -> None:
        self._job = job
        self._rules = rules
        self._transport = transport
        self._store = store
        self._clock = clock
        # A stored step may have been performed by a process that died before it could say so.
        self.steps = [evolve(step, tries=max(step.tries, 1)) for step in job.steps]

    async def show(self, answer: Answer, *, complete: bool) -> TryAgain | Undeliverable | None:
        """Returns None once the platform shows `answer`."""
        while True:
            step = next_step(
                self._job.id, answer, self._rules.layout, self.steps, complete=complete
            )
            if not isinstance(step, Step):
                return step
            step = await self._commit_to(step)
            outcome = await self._perform(step)
            step = after_try(step, outcome)
            await self._store.save_step(self._job, partial(self._concluded, step))
            self.steps[step.number :] = [step]
            self._log(step, outcome)
            if not step.settled:
                return TryAgain(retry_delay_seconds(step))

    async def _commit_to(self, step: Step) -> Step:
        """Storing the step also proves the lease, unless the process stalled on the way."""
        while True:
            began = self._clock.now()
            step = await self._store.save_step(self._job, partial(self._addressed, step))
            if not self._store.is_shared or self._clock.now() - began < LEASE_SECONDS / 2:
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
            return await self._transport.perform(step)
        except LeaseLost:
            raise
        except Exception as error:
            log(logging.ERROR, "transport failed", account=self._job.account, trace=error)
            return Unknown(f"the transport raised {type(error).__name__}")

    def _log(self, step: Step, outcome: Outcome) -> None:
        log(
            logging.WARNING if outcome.detail else logging.INFO,
            step.action,
            outcome=type(outcome).__name__.lower(),
            account=self._job.account,
            step=step.key,
            id=outcome.message_id if isinstance(outcome, Delivered) else None,
            error=outcome.detail,
        )
