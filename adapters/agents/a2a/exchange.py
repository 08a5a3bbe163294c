"""One turn as one task: start it, answer its question or rejoin it, and follow it to its end."""

import asyncio
import time
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, suppress

from a2a.client import Client
from a2a.types import Message, SendMessageRequest, StreamResponse, TaskState
from a2a.utils.errors import InvalidParamsError, InvalidRequestError, TaskNotFoundError

from threadwise.adapters.agents.a2a import tasks
from threadwise.adapters.agents.a2a.messages import Place, derived_id, opening, read_place, reply
from threadwise.adapters.agents.a2a.reading import ENDED, FAILED, PAUSED, Reader
from threadwise.adapters.agents.a2a.server import Connection, Server
from threadwise.adapters.agents.wording import missed
from threadwise.domain.conversation.answer import BadOutput, Pace
from threadwise.domain.conversation.turn import Notice, Turn
from threadwise.domain.conversation.wishes import MAX_TEXT_CHARACTERS, Question, State
from threadwise.domain.inputs.text import shorten
from threadwise.ports.agent import AgentAway, AgentError, AgentRefused, Output, is_shutting_down

SILENCE_SECONDS = 60
SILENCE_AFTER_OUTAGE_SECONDS = 3
_CANCEL_SECONDS = 30
_NOTICE_DELAY_SECONDS = 0.3  # many agents send their answer as progress, just before the artifact

_LOST = "The agent has lost the task that asked, so it gets the conversation again."
_CLOSED = "The agent's task no longer waits for an answer, so yours was not passed on."
_ASKS = {
    TaskState.TASK_STATE_INPUT_REQUIRED: "The agent waits for your answer.",
    TaskState.TASK_STATE_AUTH_REQUIRED: "The agent needs you to sign in. Say when you have.",
}

Events = AsyncGenerator[StreamResponse | Output]


class Exchange:
    _connection: Connection

    def __init__(self, server: Server, turn: Turn) -> None:
        self._server, self._turn = server, turn
        self._message_id = derived_id(turn, "message")
        self._reader = Reader()
        self._was_sent = self._was_taken = False
        self._context_id = ""
        self._is_context_old = False
        self._is_up_to_date = True
        """The agent has been told all that came before this turn."""

    @property
    def _client(self) -> Client:
        return self._connection.client

    async def outputs(self) -> AsyncGenerator[Output]:
        reader, events, pace = self._reader, self._events(), Pace(time.monotonic())
        # In a task, so that a stopped turn can still learn which of the agent's tasks to cancel.
        upcoming = asyncio.ensure_future(anext(events, None))
        is_abandoned = True
        try:
            while reader.end is None:
                await asyncio.wait(
                    [upcoming], timeout=_NOTICE_DELAY_SECONDS if reader.has_notices else None
                )
                if not upcoming.done():
                    outputs: list[Output] = [*reader.notices()]
                elif (event := upcoming.result()) is None:
                    break
                else:
                    outputs = self._take(event)
                    pace = pace.after(outputs[-1] if outputs else None, time.monotonic())
                    if reader.end is None:
                        upcoming = asyncio.ensure_future(anext(events, None))
                for output in outputs:
                    yield output
            is_abandoned = False
        except AgentError:
            is_abandoned = False  # the next attempt rejoins the task
            raise
        finally:
            self._server.see_to(self._leave(events, upcoming, is_abandoned=is_abandoned))
        self._server.unfinished.pop(self._message_id, None)
        for output in self._ending():
            yield output

    def _take(self, event: StreamResponse | Output) -> list[Output]:
        if not isinstance(event, StreamResponse):
            return [event]
        with self._server.failures():
            outputs = [*self._reader.take(event)]
        if unfinished := self._server.unfinished.get(self._message_id):
            unfinished.task_id = self._reader.task_id
        return outputs

    def _ending(self) -> Iterator[Output]:
        reader = self._reader
        if reader.end is None:
            return
        if (state := reader.end.state) in FAILED:
            name = TaskState.Name(state).removeprefix("TASK_STATE_").lower()
            why = self._server.shown(reader.closing_text()) or "it gave no reason"
            kind = AgentError if state == TaskState.TASK_STATE_FAILED else AgentRefused
            raise kind(f"the agent's task ended as {name}: {why}")
        yield from reader.rest()
        place = Place(
            context_id=reader.context_id or self._context_id,
            task_id=reader.task_id,
            artifact_count=reader.artifact_count,
            has_asked=state in PAUSED,
        )
        if self._is_context_old and place.context_id != self._context_id:
            yield State(None)  # it did not know the context, so the next turn tells it all
        elif self._is_up_to_date:  # else the next turn still counts the rest as missed
            yield State(place.stored(self._server.key))
        if state in PAUSED:
            text = shorten(reader.closing_text(), MAX_TEXT_CHARACTERS) or _ASKS[state]
            yield Question(text, options=(), data=place.stored(self._server.key))

    async def _leave(
        self,
        events: Events,
        upcoming: asyncio.Future[StreamResponse | Output | None],
        *,
        is_abandoned: bool,
    ) -> None:
        """Hanging up does not stop a task."""
        reader = self._reader
        must_cancel = is_abandoned and (self._was_sent or self._was_taken) and reader.end is None
        may_stay = is_shutting_down.get()()
        with suppress(AgentError, BadOutput, TimeoutError), self._server.failures():
            try:
                async with asyncio.timeout(_CANCEL_SECONDS):
                    if must_cancel and not reader.task_id and (event := await upcoming):
                        self._take(event)
                    if (
                        must_cancel
                        and reader.task_id
                        and not (may_stay and await self._is_listed())
                    ):
                        await tasks.cancel(self._client, reader.task_id)
            finally:
                upcoming.cancel()
                await asyncio.gather(upcoming, return_exceptions=True)
                await events.aclose()

    async def _is_listed(self) -> bool:
        """Whether the gateway will find the task after a restart. If not, it starts a second one."""
        context_id = self._context_id
        return bool(context_id and await tasks.find(self._client, context_id, self._message_id))

    async def _events(self) -> Events:
        choice = self._turn.choice
        asked = read_place(choice.data, self._server.key) if choice else None
        try:
            with self._server.failures():
                self._connection = await self._server.connect()
                if choice and choice.option is None:
                    if asked:
                        await tasks.cancel(self._client, asked.task_id)
                    return
                text = choice.option if choice else None
                events = self._start() if text is None or not asked else self._answer(text, asked)
                async with aclosing(events):
                    async for event in events:
                        yield event
        except AgentAway as error:
            for unfinished in self._server.unfinished.values():
                unfinished.server_was_down |= not error.was_reached
            # What counts is whether the message got there, not the request that failed.
            error.was_reached = self._was_taken or (self._was_sent and error.was_reached)
            raise

    async def _answer(self, text: str, asked: Place) -> Events:
        turn, task = self._turn, await tasks.look_up(self._client, asked.task_id)
        latest = read_place(turn.state, self._server.key) or asked
        has_moved = latest.context_id != asked.context_id  # since others talked meanwhile
        self._context_id = asked.context_id
        self._is_up_to_date = not (turn.missed or turn.context or has_moved)
        if task is None:
            yield Notice(_LOST)
            events = self._start()
        elif tasks.has_message(task, self._message_id):
            self._reader.resume(task.artifacts[: asked.artifact_count], None)
            events = self._follow(task.id)
        elif task.status.state in PAUSED:
            self._reader.resume(task.artifacts, task.status)
            self._reader.task_id = task.id
            events = self._send(reply(turn, text, asked))
        else:
            yield _CLOSED
            return
        async with aclosing(events):
            async for event in events:
                yield event

    async def _start(self) -> Events:
        turn, place = self._turn, read_place(self._turn.state, self._server.key)
        if place and place.task_id and not await tasks.may_follow(self._client, place):
            place = None
        # With a context of our choosing, a rerun can find even the session's first task.
        self._context_id = place.context_id if place else derived_id(turn, "context")
        self._is_context_old, self._is_up_to_date = bool(place), True
        if task_id := await self._earlier_run():
            events = self._follow(task_id)
        else:
            events = self._send(
                opening(turn, self._context_id, missed(turn) if place else turn.history)
            )
        try:
            async with aclosing(events):
                async for event in events:
                    yield event
        except (InvalidParamsError, InvalidRequestError, TaskNotFoundError):
            if self._was_taken:
                raise
            # A server may refuse a context that it did not give, or has forgotten.
            self._context_id, self._is_context_old = "", False
            async with aclosing(self._send(opening(turn, "", turn.history))) as events:
                async for event in events:
                    yield event

    async def _earlier_run(self) -> str:
        """The task that an earlier run of this turn started, if it has ended well or still works."""
        client, unfinished = self._client, self._server.unfinished.get(self._message_id)
        task_id = unfinished.task_id if unfinished else ""
        if not task_id and (unfinished or self._turn.attempt > 1):
            task_id = await tasks.find(client, self._context_id, self._message_id)
        task = await tasks.look_up(client, task_id, messages=1) if task_id else None
        if task is None or task.status.state in FAILED:
            return ""
        was_down = unfinished and unfinished.server_was_down
        patience = SILENCE_AFTER_OUTAGE_SECONDS if was_down else SILENCE_SECONDS
        self._reader.task_id, self._was_taken = task_id, True  # for a !stop meanwhile
        if task.status.state in ENDED or await tasks.moves_on(client, task, patience):
            return task_id
        await tasks.cancel(client, task_id)
        self._reader.task_id, self._was_taken = "", False
        return ""

    async def _send(self, message: Message) -> Events:
        request = SendMessageRequest(message=message)
        # To wait for the result would leave no id by which to cancel the task.
        request.configuration.return_immediately = not self._connection.card.capabilities.streaming
        self._server.sending(self._message_id)
        self._was_sent = True
        events = self._client.send_message(request)
        assert isinstance(events, AsyncGenerator)
        async with aclosing(events):
            async for event in events:
                self._was_taken = True
                yield event
        if not self._reader.task_id:
            raise AgentError("the agent ended its answer with neither a task nor a message")
        async with aclosing(self._follow(self._reader.task_id)) as later:
            async for each in later:
                yield each

    async def _follow(self, task_id: str) -> Events:
        self._reader.task_id, self._was_taken = task_id, True
        try:
            async with aclosing(tasks.watch(self._client, task_id)) as snapshots:
                async for task in snapshots:
                    yield StreamResponse(task=task)
        except TaskNotFoundError:
            raise AgentError("the agent has lost the task that it was working on") from None
