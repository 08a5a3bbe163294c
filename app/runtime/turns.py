"""One claimed job, from the agent to the platform.

1. Unless the job has its answer, the agent is asked. What it has said so far is shown meanwhile.
2. A failure is tried again after a pause. The last one, or a time-out, becomes one short notice.
3. The complete answer is stored, and from then on the agent is never asked again.
4. It is delivered. While delivery has to wait, the job is given back and holds no slot.
"""

import asyncio
import inspect
import logging
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import suppress

from threadwise.app.config.limits import Limits
from threadwise.app.logs import log
from threadwise.app.runtime.connection import Connection
from threadwise.app.runtime.delivery import Delivery, TryAgain
from threadwise.app.runtime.fetching import build_turn
from threadwise.app.runtime.pending import PendingChanges
from threadwise.domain.conversation import commands
from threadwise.domain.conversation.answer import Answer, BadOutput, extend
from threadwise.domain.conversation.history import exchange
from threadwise.domain.conversation.turn import Turn
from threadwise.domain.delivery.reconcile import Undeliverable
from threadwise.domain.inputs.text import one_line
from threadwise.domain.jobs.pacing import backoff_seconds, stream_pause_seconds
from threadwise.domain.routing.effects import Request
from threadwise.ports.agent import Agent, AgentError
from threadwise.ports.clock import Clock
from threadwise.ports.store import Answered, Ended, Job, Postponed, Store
from threadwise.ports.transport import Rules, TransportError

CLEAN_UP_SECONDS = 2


class Worker:
    def __init__(
        self,
        job: Job,
        connection: Connection,
        rules: Rules,
        agent: Agent,
        store: Store,
        clock: Clock,
        limits: Limits,
    ) -> None:
        self.job = job
        self._connection = connection
        self._rules = rules
        self._agent = agent
        self._pending = PendingChanges(job, store)
        self._clock = clock
        self._limits = limits
        self._delivery = Delivery(self._pending, connection, rules, clock)
        self._answer = job.answer or Answer()
        self._error = job.error
        self._stopped = job.stop_requested
        self._turn: Turn | None = None
        self._tasks: list[asyncio.Task[None]] = []

    def stop(self) -> None:
        """Cancel the agent, if it is running."""
        self._stopped = True
        self._cancel_tasks()

    async def run(self) -> None:
        try:
            if self.job.request is None or await self._get_answer(self.job.request):
                await self._deliver()
        finally:
            self._cancel_tasks()
            await self._wait(self._tasks, CLEAN_UP_SECONDS)

    async def _get_answer(self, request: Request) -> bool:
        """Returns False if the job was put back for another attempt."""
        job = self.job
        if self._stopped:
            error = None
        elif job.strikes > self._limits.agent_attempts:
            error = "the process ended during every attempt"
        else:
            try:
                await self._ask(request)
                error = None
            except _Failed as failure:
                error = one_line(self._connection.redacted(str(failure)), 1000)
                log(
                    logging.WARNING,
                    "agent failed",
                    turn=job.id,
                    attempt=job.attempt,
                    error=error,
                    trace=failure.__cause__,
                )
                if failure.worth_retrying and job.strikes < self._limits.agent_attempts:
                    await self._pending.commit(Postponed(backoff_seconds(job.strikes), error))
                    return False
        said = exchange(self._turn, self._answer) if self._turn and not error else []
        if error or self._stopped:
            self._answer, self._error = Answer(closing=commands.FAILED if error else ""), error
        self._pending.note(Answered(self._answer, said, error))
        return True

    async def _ask(self, request: Request) -> None:
        thinking = asyncio.create_task(self._think(request))
        self._tasks = [thinking]
        if presence := self._connection.presence:
            self._tasks.append(asyncio.create_task(presence.show_activity(self.job.address)))
        began = self._clock.now()
        try:
            await self._stream_until_done(thinking)
        finally:
            self._connection.metrics.agent_ran(self._clock.now() - began)
            self._cancel_tasks()
        if self._stopped:
            return
        match asyncio.CancelledError() if thinking.cancelled() else thinking.exception():
            case AgentError() | BadOutput() | TransportError() as error:
                raise _Failed(str(error), worth_retrying=not isinstance(error, BadOutput))
            case BaseException() as error:
                raise _Failed(f"{type(error).__name__}: {error}", worth_retrying=True) from error

    async def _stream_until_done(self, thinking: asyncio.Task[None]) -> None:
        timeout = self._limits.agent_timeout_seconds
        deadline = self._clock.now() + timeout
        pause = stream_pause_seconds(0)
        while not await self._wait([thinking], min(pause, deadline - self._clock.now())):
            if self._stopped:
                return
            if self._clock.now() >= deadline:
                raise _Failed(f"no complete answer within {timeout:g} s", worth_retrying=False)
            delay = await self._delivery.reconcile(self._answer, complete=False)
            await self._pending.commit()
            pause = stream_pause_seconds(len(self._delivery.steps))
            pause = max(pause, delay.after_seconds) if isinstance(delay, TryAgain) else pause

    async def _think(self, request: Request) -> None:
        self._turn = await build_turn(
            self.job, request, self._connection, self._rules, self._limits
        )
        try:
            await self._collect(self._agent(self._turn))
        except SystemExit as error:  # asyncio would let it end the process
            raise RuntimeError("the agent called exit()") from error

    async def _collect(self, outputs: object) -> None:
        if inspect.isawaitable(outputs):
            output = await outputs
            self._answer = extend(self._answer, "" if output is None else output)
        elif isinstance(outputs, AsyncIterator):
            try:
                async for output in outputs:
                    self._answer = extend(self._answer, output)
                    await asyncio.sleep(0)  # an agent that never awaits must not hold the loop
            finally:
                if isinstance(outputs, AsyncGenerator):
                    await outputs.aclose()
        else:
            raise BadOutput("the agent is not async; define it with `async def`")

    async def _deliver(self) -> None:
        match await self._delivery.reconcile(self._answer, complete=True):
            case TryAgain(seconds, fault):
                await self._pending.commit(Postponed(seconds, fault))
            case Undeliverable(detail):
                await self._fail(
                    self._error or f"not delivered: {self._connection.redacted(detail)}"
                )
            case None if self._error:
                await self._fail(self._error)
            case None:
                is_silent = self._answer == Answer()
                await self._end(Ended("cancelled" if is_silent and self._stopped else "done"))
                if is_silent:
                    log(
                        logging.INFO,
                        "stopped" if self._stopped else "nothing to say",
                        turn=self.job.id,
                    )

    async def _end(self, ended: Ended) -> None:
        await self._pending.commit(ended)
        self._connection.metrics.job_ended(ended.ending)

    async def _fail(self, error: str) -> None:
        await self._end(Ended("failed", error))
        log(logging.ERROR, "failed", turn=self.job.id, session=self.job.session, error=error)

    def _cancel_tasks(self) -> None:
        for task in self._tasks:
            if not task.cancelling():
                task.cancel()

    async def _wait(self, tasks: list[asyncio.Task[None]], seconds: float) -> bool:
        """Whether the tasks ended in time. An agent may ignore its cancellation."""
        if pending := [task for task in tasks if not task.done()]:
            with suppress(TimeoutError):
                async with self._clock.timeout(seconds):
                    await asyncio.wait(pending)
        return all(task.done() for task in tasks)


class _Failed(Exception):
    def __init__(self, message: str, *, worth_retrying: bool) -> None:
        super().__init__(message)
        self.worth_retrying = worth_retrying
