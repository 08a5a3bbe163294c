"""One claimed job. The worker feeds its lifecycle with events, and does what that says."""

import logging
from contextlib import suppress
from functools import partial

from attrs import frozen

from threadwise.app.config.limits import Limits
from threadwise.app.logs import log
from threadwise.app.runtime.asking import AgentRun
from threadwise.app.runtime.connection import Connection
from threadwise.app.runtime.delivery import Delivery
from threadwise.app.runtime.fetching import build_turn
from threadwise.app.runtime.pending import PendingChanges
from threadwise.domain.jobs import lifecycle
from threadwise.domain.jobs.lifecycle import AskAgent, Command, Event, Listen, Show
from threadwise.ports.agent import Agent
from threadwise.ports.clock import Clock
from threadwise.ports.store import Answered, Ended, Job, LeaseLost, Postponed, Store
from threadwise.ports.transport import Rules

# One to apologise for, and one in the apology. After more, the job waits for the next start.
_MAX_CRASHES = 2


@frozen
class Workshop:
    """What all of a gateway's workers share."""

    agent: Agent
    store: Store
    clock: Clock
    limits: Limits


class Worker:
    def __init__(self, job: Job, connection: Connection, rules: Rules, shop: Workshop) -> None:
        self.job = job
        self._connection = connection
        self._rules = rules
        self._shop = shop
        self._state = lifecycle.State(job, shop.limits.agent_attempts)
        self._pending = PendingChanges(job, shop.store)
        self._delivery = Delivery(self._pending, connection, rules, shop.clock)
        self._run = AgentRun(job, connection, shop.clock, shop.limits.agent_timeout_seconds)

    def stop(self) -> None:
        """Cancel the agent, if it is running."""
        self._run.stop()

    async def run(self) -> None:
        event: Event | None = lifecycle.Claimed()
        crashes = 0
        try:
            while event and crashes <= _MAX_CRASHES:
                try:
                    event = await self._feed(event)
                except LeaseLost:
                    log(logging.WARNING, "taken over", turn=self.job.id)
                    return
                except Exception as error:
                    log(logging.ERROR, "failed", turn=self.job.id, trace=error)
                    event = lifecycle.Crashed(f"internal error: {type(error).__name__}")
                    crashes += 1
        finally:
            await self._run.close()

    async def give_back(self) -> None:
        """After `run` was cancelled. Should the store not answer, the next start resumes the job."""
        with suppress(LeaseLost, TimeoutError):
            async with self._shop.clock.timeout(1):
                await self._feed(lifecycle.Interrupted())

    async def _feed(self, event: Event) -> Event | None:
        state, commands = lifecycle.after(self._state, event)
        if state.phase is not lifecycle.Phase.RELEASED:
            self._state = state
        following = None
        for command in commands:
            following = await self._carry_out(command)
        self._state = state  # released only now that the store has it
        return following

    async def _carry_out(self, command: Command) -> Event | None:
        match command:
            case AskAgent(request):
                ingredients = (self.job, request, self._connection, self._rules, self._shop.limits)
                self._run.start(self._shop.agent, partial(build_turn, *ingredients))
            case Listen(seconds):
                await self._pending.commit()
                return await self._run.listen(seconds)
            case Show(answer, complete):
                obstacle = await self._delivery.reconcile(answer, complete=complete)
                return lifecycle.Reconciled(tuple(self._delivery.steps), obstacle)
            case Answered():
                self._pending.note(command)
            case Postponed():
                await self._pending.commit(command)
            case Ended(ending, error):
                await self._pending.commit(command)
                self._connection.metrics.job_ended(ending)
                if ending == "failed":
                    log(
                        logging.ERROR,
                        "failed",
                        turn=self.job.id,
                        session=self.job.session,
                        error=error,
                    )
                elif not self._delivery.steps:
                    name = "stopped" if ending == "cancelled" else "nothing to say"
                    log(logging.INFO, name, turn=self.job.id)
        return None
