"""One claimed job. The worker feeds its lifecycle with events, and does what that says."""

import asyncio
import logging
from contextlib import suppress
from functools import partial
from typing import cast

from attrs import evolve

from threadwise.app.logs import log
from threadwise.app.runtime.asking import AgentRun
from threadwise.app.runtime.capacity import Share
from threadwise.app.runtime.connection import Connection
from threadwise.app.runtime.delivery import Delivery
from threadwise.app.runtime.fetching import TurnBuilder
from threadwise.app.runtime.pending import PendingChanges
from threadwise.app.runtime.plug_ins import offers
from threadwise.app.runtime.resources import Resources
from threadwise.domain.conversation.answer import Answer
from threadwise.domain.delivery.reconcile import next_step
from threadwise.domain.delivery.steps import Step
from threadwise.domain.jobs import lifecycle, review
from threadwise.domain.jobs.job import Held, Relayed, Submission
from threadwise.domain.jobs.lifecycle import AskAgent, Command, Event, Listen, Show, Submit
from threadwise.domain.jobs.review import Review
from threadwise.domain.routing.memory import Memory
from threadwise.ports.store import Answered, Ended, Job, LeaseLost, Postponed
from threadwise.ports.transport import Reviews, Rules

# One to apologise for, and one in the apology. After more, the job waits for the next start.
_MAX_CRASHES = 2


class Worker:
    def __init__(
        self, job: Job, connection: Connection, rules: Rules, share: Share, resources: Resources
    ) -> None:
        self.job = job
        self.share = share
        self._connection = connection
        self._resources = resources
        self._rules = rules
        oversight = rules.oversight if offers(rules, Reviews) else Review()
        self._state = lifecycle.State(job, resources.limits.agent_attempts, review=oversight)
        self._pending = PendingChanges(job, resources.store, connection.lazy_store)
        self._delivery = Delivery(self._pending, connection, rules, resources.clock)
        self._run = AgentRun(TurnBuilder(job, connection, rules, share, resources))

    def uses(self, part: object) -> bool:
        return part is self._connection or part is self._resources.agents.get(self.job.agent)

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
        except asyncio.CancelledError:
            self._run.interrupt()
            raise
        finally:
            await self._run.close()

    async def give_back(self) -> None:
        """After `run` was cancelled. Should the store not answer, the next start resumes the job."""
        with suppress(LeaseLost, TimeoutError):
            async with self._resources.clock.timeout(1):
                await self._feed(lifecycle.Interrupted(self._run.was_asked))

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
                self._run.start(request)
            case Listen(seconds):
                await self._pending.commit()
                return await self._run.listen(seconds)
            case Show(answer, complete):
                obstacle = await self._delivery.reconcile(answer, complete=complete)
                return lifecycle.Reconciled(tuple(self._delivery.steps), obstacle)
            case Answered():
                self._pending.note(evolve(command, state=command.state or self._run.lasting_state))
                self.share.leave_agent()
                self.share.acquit()
                for waits in (self._resources.agent_waits, self._resources.fetch_waits):
                    waits.end(self.job.id)
            case Relayed():
                self._pending.note(command)
            case Submit(answer):
                await self._pending.commit(Held(partial(self._submission, answer)))
                log(logging.INFO, "held for review", turn=self.job.id, session=self.job.session)
            case Postponed():
                await self._pending.commit(command)
            case Ended():
                await self._end(command)
        return None

    def _submission(self, answer: Answer, memory: Memory) -> Submission:
        job, rules = self.job, cast(Reviews, self._rules)
        step = next_step(job.id, answer, self._rules.layout, job.steps, complete=True)
        if not isinstance(step, Step):
            raise ValueError(f"job {job.id} has nothing left to send")
        frozen = rules.freeze(step, job.address, memory)
        return review.submission(rules.oversight, job, answer, frozen, self._resources.clock.now())

    async def _end(self, ended: Ended) -> None:
        job = self.job
        self.share.end()  # the receipt may wait for the next job's claim
        await self._pending.end(ended)
        self._connection.metrics.job_ended(ended.ending)
        if ended.ending == "failed":
            log(logging.ERROR, "failed", turn=job.id, session=job.session, error=ended.error)
        elif not self._delivery.steps:
            name = "stopped" if ended.ending == "cancelled" else "nothing to say"
            log(logging.INFO, name, turn=job.id)
