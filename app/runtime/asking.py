"""One run of the agent, in a task of its own, seen as the lifecycle's events."""

import asyncio
import inspect
import logging
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import suppress

from threadwise.app.logs import in_turn, log
from threadwise.app.runtime.fetching import TurnBuilder, Unfetched
from threadwise.app.runtime.wishes import finished
from threadwise.domain.conversation.answer import Answer, BadOutput, Pace, extend
from threadwise.domain.conversation.turn import Turn
from threadwise.domain.conversation.wishes import State, Wish, Wishes
from threadwise.domain.inputs.text import one_line
from threadwise.domain.jobs import absence, backoff
from threadwise.domain.jobs.lifecycle import Away, Failed, Finished, Spoke, Stopped
from threadwise.domain.routing.effects import Request
from threadwise.ports.agent import AgentAway, AgentError, AgentRefused, is_shutting_down
from threadwise.ports.transport import TransportError

_CLEAN_UP_SECONDS = 2


class AgentRun:
    def __init__(self, builder: TurnBuilder) -> None:
        self._builder = builder
        self._job, self._connection, self._share = builder.job, builder.connection, builder.share
        self._resources, self._clock = builder.resources, builder.resources.clock
        self._answer = Answer()
        self._wishes = Wishes()
        self._turn: Turn | None = None
        self._finished: Finished | None = None
        self._began: float | None = None
        self._is_stopped = False
        self._interrupted = asyncio.Event()
        """Apart from `self`, or the task's context would keep the turn's files in memory."""
        self._was_well = False
        """The agent, until it turned this turn away."""
        self._tasks: list[asyncio.Task[None]] = []

    def start(self, request: Request) -> None:
        self._absence, may_ask = absence.admit(self._absence, self._clock.now())
        if may_ask:
            self._tasks = [asyncio.create_task(self._think(request))]
            if presence := self._connection.presence:
                self._tasks.append(asyncio.create_task(presence.show_activity(self._job.address)))

    @property
    def was_asked(self) -> bool:
        return self._began is not None

    @property
    def lasting_state(self) -> State | None:
        return self._wishes.lasting_state

    @property
    def _absence(self) -> absence.Absence | None:
        return self._resources.absences.get(self._job.agent)

    @_absence.setter
    def _absence(self, known: absence.Absence | None) -> None:
        self._resources.absences[self._job.agent] = known

    def stop(self) -> None:
        self._is_stopped = True
        self._cancel()

    def interrupt(self) -> None:
        if not self._is_stopped:
            self._interrupted.set()
        self._cancel()

    async def listen(self, seconds: float) -> Spoke | Finished | Failed | Away | Stopped:
        has_ended = await self._wait(self._tasks[:1], min(seconds, self._seconds_left()))
        if not (has_ended or self._is_stopped or self._seconds_left() <= 0):
            return Spoke(self._answer)
        self._cancel()
        self._share.leave_agent()  # even if the agent ignores its cancellation
        if self._began is not None:
            self._connection.metrics.agent_ran(self._clock.now() - self._began)
        if self._is_stopped:
            return Stopped(self._turn if self.was_asked else None)
        if not has_ended:
            timeout = self._resources.limits.agent_timeout_seconds
            return self._failed(f"no complete answer within {timeout:g} s", is_final=True)
        return self._result(self._tasks[0]) if self._tasks else self._agent_is_away(None)

    async def close(self) -> None:
        self._cancel()
        await self._wait(self._tasks, _CLEAN_UP_SECONDS)

    def _seconds_left(self) -> float:
        """Waiting for files, or for a place, is not the agent's time."""
        spent = 0 if self._began is None else self._clock.now() - self._began
        return self._resources.limits.agent_timeout_seconds - spent

    def _result(self, thinking: asyncio.Task[None]) -> Finished | Failed | Away:
        match asyncio.CancelledError() if thinking.cancelled() else thinking.exception():
            case AgentAway() as error:
                return self._agent_is_away(error)
            case Unfetched() as error:
                wait = self._resources.fetch_waits.note(
                    self._job.id, self._clock.now(), has_failed=True
                )
                pause = backoff.DOWNLOAD.after(wait.failures, error.retry_after_seconds)
                log(logging.WARNING, "fetch waits", turn=self._job.id, error=error)
                return Away(
                    detail=self._safe(str(error)), pause_seconds=pause, waited_seconds=wait.seconds
                )
            case AgentError() | BadOutput() | TransportError() as error:
                return self._failed(
                    str(error), is_final=isinstance(error, AgentRefused | BadOutput)
                )
            case BaseException() as error:
                return self._failed(f"{type(error).__name__}: {error}", trace=error)
        assert self._finished
        return self._finished

    def _agent_is_away(self, error: AgentAway | None) -> Away:
        """`error` is None if it was another turn that found out."""
        resources, now = self._resources, self._clock.now()
        waits, was_asked = resources.agent_waits, bool(error and error.was_reached)
        if error:
            wait = waits.note_refusal(
                self._job.id, now, was_reached=was_asked, was_well=self._was_well
            )
        else:
            wait = waits.note(self._job.id, now, has_failed=False)
        return Away(
            detail=self._absence.detail if self._absence else "the agent was away",
            pause_seconds=absence.pause_seconds(self._absence, now, wait.record),
            waited_seconds=wait.seconds,
            patience_seconds=resources.limits.away_wait_seconds - wait.seconds,
            was_asked=was_asked,
        )

    async def _think(self, request: Request) -> None:
        resources = self._resources
        if (agent := resources.agents.get(request.agent)) is None:
            raise AgentRefused(f"it is for the agent {request.agent!r}, which is not configured")
        turn = self._turn = await self._builder.build(request)
        await resources.held_questions.before_turn(request.agent, turn.session)
        await self._share.take_agent(sum(len(file.data) for file in turn.message.files))
        began = self._began = self._clock.now()
        is_shutting_down.set(self._interrupted.is_set)
        try:
            with in_turn(turn.id):
                await self._collect(agent(turn))
        except AgentAway as error:
            detail, asked = self._safe(f"the agent is away: {error}"), error.retry_after_seconds
            now = self._clock.now()
            self._was_well = self._absence is None
            self._absence = absence.turned_away(self._absence, detail, asked, began=began, now=now)
            log(
                logging.WARNING,
                "agent away",
                turn=turn.id,
                agent=request.agent,
                error=self._safe(str(error)),
            )
            raise
        except SystemExit as error:  # asyncio would let it end the process
            raise RuntimeError("the agent called exit()") from error
        finally:
            self._share.leave_agent()
            self._absence = absence.heard(self._absence, began=began)
        self._finished = await finished(turn, self._answer, self._wishes, request, self._builder)

    async def _collect(self, outputs: object) -> None:
        if inspect.isawaitable(outputs):
            output = await outputs
            self._take("" if output is None else output)
        elif isinstance(outputs, AsyncIterator):
            pace = Pace(self._clock.now())
            try:
                async for output in outputs:
                    self._take(output)
                    if self._wishes.question:
                        break
                    pace = pace.after(output, self._clock.now())
                    await asyncio.sleep(0)  # an agent that never awaits must not hold the loop
            finally:
                if isinstance(outputs, AsyncGenerator):
                    await outputs.aclose()
        else:
            raise BadOutput("the agent is not async; define it with `async def`")

    def _take(self, output: object) -> None:
        if isinstance(output, Wish):
            self._wishes = self._wishes.adding(output)
        else:
            self._answer = extend(self._answer, output)

    def _failed(
        self, error: str, *, is_final: bool = False, trace: BaseException | None = None
    ) -> Failed:
        job, error = self._job, self._safe(error)
        log(
            logging.WARNING,
            "agent failed",
            turn=job.id,
            attempt=job.attempt,
            error=error,
            trace=trace,
        )
        return Failed(error, is_final)

    def _safe(self, error: str) -> str:
        return one_line(self._connection.redacted(error), 1000)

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
