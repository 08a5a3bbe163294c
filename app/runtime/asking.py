"""One run of the agent, in a task of its own, seen as the lifecycle's events."""

import asyncio
import inspect
import logging
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import suppress

from threadwise.app.logs import log
from threadwise.app.runtime.connection import Connection
from threadwise.domain.conversation.answer import Answer, BadOutput, extend
from threadwise.domain.conversation.turn import Turn
from threadwise.domain.inputs.text import one_line
from threadwise.domain.jobs.job import Job
from threadwise.domain.jobs.lifecycle import Failed, Finished, Spoke, Stopped
from threadwise.ports.agent import Agent, AgentError, AgentRefused
from threadwise.ports.clock import Clock
from threadwise.ports.transport import TransportError

_CLEAN_UP_SECONDS = 2


class AgentRun:
    def __init__(self, job: Job, connection: Connection, clock: Clock, timeout: float) -> None:
        self._job = job
        self._connection = connection
        self._clock = clock
        self._timeout = timeout
        self._answer = Answer()
        self._turn: Turn | None = None
        self._is_stopped = False
        self._tasks: list[asyncio.Task[None]] = []

    def start(self, agent: Agent, build_turn: Callable[[], Awaitable[Turn]]) -> None:
        self._began = self._clock.now()
        self._tasks = [asyncio.create_task(self._think(agent, build_turn))]
        if presence := self._connection.presence:
            self._tasks.append(asyncio.create_task(presence.show_activity(self._job.address)))

    def stop(self) -> None:
        self._is_stopped = True
        self._cancel()

    async def listen(self, seconds: float) -> Spoke | Finished | Failed | Stopped:
        deadline = self._began + self._timeout
        has_ended = await self._wait(self._tasks[:1], min(seconds, deadline - self._clock.now()))
        if not (has_ended or self._is_stopped or self._clock.now() >= deadline):
            return Spoke(self._answer)
        self._connection.metrics.agent_ran(self._clock.now() - self._began)
        self._cancel()
        if self._is_stopped:
            return Stopped(self._turn)
        if not has_ended:
            return self._failed(f"no complete answer within {self._timeout:g} s", is_final=True)
        thinking = self._tasks[0]
        match asyncio.CancelledError() if thinking.cancelled() else thinking.exception():
            case AgentError() | BadOutput() | TransportError() as error:
                return self._failed(
                    str(error), is_final=isinstance(error, AgentRefused | BadOutput)
                )
            case BaseException() as error:
                return self._failed(f"{type(error).__name__}: {error}", trace=error)
        assert self._turn
        return Finished(self._turn, self._answer)

    async def close(self) -> None:
        self._cancel()
        await self._wait(self._tasks, _CLEAN_UP_SECONDS)

    async def _think(self, agent: Agent, build_turn: Callable[[], Awaitable[Turn]]) -> None:
        self._turn = await build_turn()
        try:
            await self._collect(agent(self._turn))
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

    def _failed(
        self, error: str, *, is_final: bool = False, trace: BaseException | None = None
    ) -> Failed:
        job, error = self._job, one_line(self._connection.redacted(error), 1000)
        log(
            logging.WARNING,
            "agent failed",
            turn=job.id,
            attempt=job.attempt,
            error=error,
            trace=trace,
        )
        return Failed(error, is_final)

    def _cancel(self) -> None:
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
