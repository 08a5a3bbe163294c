"""Delivery: store the next step, perform it, store its outcome, until the answer is shown."""

import logging
from functools import partial

from attrs import evolve

from threadwise.app.logs import log
from threadwise.app.runtime.connection import Connection
from threadwise.app.runtime.pending import PendingChanges
from threadwise.app.runtime.plug_ins import consult
from threadwise.domain.conversation.answer import Answer
from threadwise.domain.delivery.layout import ChatLayout, Layout
from threadwise.domain.delivery.reconcile import (
    TryAgain,
    Undeliverable,
    after_try,
    brought_up_to_date,
    is_failure,
    next_step,
    steps_to_finish,
)
from threadwise.domain.delivery.steps import Delivered, NotSent, Outcome, Step, Unknown
from threadwise.domain.inputs.wire import Json
from threadwise.domain.jobs.backoff import retry_delay_seconds
from threadwise.domain.jobs.leases import proves_lease
from threadwise.domain.jobs.review import in_thread
from threadwise.domain.routing.memory import Memory, Updates
from threadwise.ports.clock import Clock
from threadwise.ports.store import LeaseLost, Stepped
from threadwise.ports.transport import Rules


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
        """Returns None once the platform shows `answer`, or as much of an unfinished one as the
        rate limit allows. The caller commits the last outcome.
        """
        connection, layout = self._connection, self._rules.layout
        limit = layout.rate_limit if isinstance(layout, ChatLayout) else None
        while True:
            step, now = self._next_step(answer, layout, complete), self._clock.now()
            if limit:
                is_over = complete and not isinstance(step, Step)
                need = 0 if is_over else steps_to_finish(answer, layout, self.steps)
                connection.pace = connection.pace.needing(self._job.id, need, now)
            if isinstance(step, Undeliverable):
                return Undeliverable(connection.redacted(step.detail))
            if step is None:
                return None
            if limit:
                if not (complete or connection.pace.allows_update(step, limit, now)):
                    return None
                connection.pace = connection.pace.spending(limit, now)
            step = await self._commit_to(step)
            self.steps[step.number :] = [step]
            outcome = await self._perform(step)
            if limit:
                connection.pace = connection.pace.after(outcome, limit, self._clock.now())
            step = after_try(self.steps[-1], outcome)  # which may have been announced meanwhile
            self._pending.note(Stepped(partial(self._concluded, step)))
            self.steps[step.number :] = [step]
            self._log(step, outcome)
            if not step.settled:
                fault = self._connection.redacted(outcome.detail) if is_failure(outcome) else None
                return TryAgain(retry_delay_seconds(step), fault)

    def _next_step(
        self, answer: Answer, layout: Layout, complete: bool
    ) -> Step | Undeliverable | None:
        after = partial(next_step, self._job.id, answer, layout, complete=complete)
        step = after(self.steps)
        # Of a step from an earlier run, one try may be unrecorded.
        if isinstance(step, Step) and step.tries and step.number >= len(self._job.steps):
            return brought_up_to_date(step, after(self.steps[:-1]))
        return step

    async def _commit_to(self, step: Step) -> Step:
        previous_seconds = 0.0
        while True:
            began = self._clock.now()
            step = await self._pending.commit(Stepped(partial(self._addressed, step))) or step
            seconds = self._clock.now() - began
            if not self._pending.is_shared or proves_lease(seconds, previous_seconds):
                return step
            log(logging.WARNING, "slow commit", step=step.key, seconds=round(seconds, 1))
            previous_seconds = seconds

    def _address(self, step: Step) -> Json:
        return in_thread(self._job.address, step.under)

    def _addressed(self, step: Step, memory: Memory) -> tuple[Step, Updates]:
        if step.started_at:
            return step, {}
        started = evolve(step, started_at=self._clock.now(), is_unaddressable=False)

        def address(memory: Memory) -> tuple[Step, Updates]:
            envelope = self._rules.envelope(started, self._address(step), memory)
            return evolve(started, envelope=envelope.fields), dict(envelope.remember)

        if isinstance(addressed := consult(address, memory), Exception):
            log(logging.ERROR, "addressing failed", step=step.key, trace=addressed)
            return evolve(step, is_unaddressable=True), {}
        return addressed

    def _concluded(self, step: Step, memory: Memory) -> tuple[Step, Updates]:
        if step.is_unaddressable or not step.settled:
            return step, {}
        updates = consult(lambda m: dict(self._rules.settle(step, self._address(step), m)), memory)
        if isinstance(updates, Exception):  # the outcome is stored all the same
            log(logging.ERROR, "settling failed", step=step.key, trace=updates)
            return step, {}
        return step, updates

    async def _perform(self, step: Step) -> Outcome:
        if step.is_unaddressable:
            return NotSent("the platform's rules could not address it; the log has their error")
        if step.is_announced:
            return Unknown("the gateway ended before the server replied")
        try:
            if transport := self._connection.unrepeatable:
                return await transport.perform_announced(step, partial(self._announce, step))
            return await self._connection.transport.perform(step)
        except LeaseLost:
            raise
        except Exception as error:
            log(logging.ERROR, "transport failed", account=self._job.account, trace=error)
            return Unknown(f"the transport raised {type(error).__name__}")

    async def _announce(self, step: Step) -> None:
        self.steps[-1] = await self._commit_to(evolve(step, is_announced=True))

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
