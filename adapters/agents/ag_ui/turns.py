"""A turn as a run of an AG-UI thread.

1. The session's state is a `Thread`, and each run sends all of it.
2. An interrupted thread takes nothing but its answers. It moves into the question's data, and the
   session's state becomes a copy with a new id, in which other messages can go on meanwhile.
3. Once all is answered, the interrupted thread is resumed. If nothing was said meanwhile, it is the
   session's again. Otherwise its news join the copy.
"""

import re
import time
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import aclosing, suppress
from typing import TypeVar
from urllib.parse import urlsplit
from uuid import NAMESPACE_URL, uuid4, uuid5

from ag_ui import core
from attrs import frozen
from pydantic import BaseModel, ValidationError

from threadwise.adapters.agents import wording
from threadwise.adapters.agents.ag_ui.content import fill_in, user_message
from threadwise.adapters.agents.ag_ui.events import read_events
from threadwise.adapters.agents.ag_ui.interrupts import Pause, Unfit
from threadwise.adapters.agents.ag_ui.run import Run
from threadwise.adapters.agents.ag_ui.threads import (
    NOT_RUN,
    Thread,
    as_json,
    closed,
    fitted,
    merged,
)
from threadwise.domain.conversation.answer import BadOutput, Pace
from threadwise.domain.conversation.turn import Choice, File, Turn
from threadwise.domain.conversation.wishes import State
from threadwise.domain.inputs.wire import Json
from threadwise.ports.agent import AgentError, Output

Stored = TypeVar("Stored", bound=BaseModel)

_TOO_LATE = "The question has expired, so the agent was given no answer and has not gone on."
_NOT_ITS_QUESTION = "The agent has been replaced since it asked, so the answer was not passed on."
_NO_FILES = "(An answer cannot carry a file. Send the file again in a message of its own.)\n\n"
_BLOCKED = re.compile("(pending|open|unresolved).interrupt|interrupt.*resume", re.IGNORECASE)


class _Blocked(AgentError):
    """The server waits on an interrupt that was lost with the turn that brought it."""


@frozen(kw_only=True)
class Client:
    url: str
    post: Callable[[Json], AsyncGenerator[bytes]]
    shown: Callable[[str], str]
    """Makes a server's error fit for the log."""

    def answer(self, turn: Turn) -> AsyncGenerator[Output]:
        endpoint = _id(urlsplit(self.url)._replace(query="").geturl())  # a key may change
        session = _read(Thread, turn.state)
        retold = wording.missed(turn)
        if session is None or session.endpoint != endpoint:
            session, retold = Thread(endpoint=endpoint, id=_id(turn.id)), turn.history
        preamble = wording.preamble(turn, retold)
        if turn.choice is None:
            return self._reply(turn, session, preamble)
        # A resume takes no new message, so what else there is to know is kept for the next run.
        aside = (
            [user_message(_id(f"{turn.id} aside"), preamble, "")] if retold or turn.context else []
        )
        return self._go_on(turn, turn.choice, session, aside)

    async def _reply(self, turn: Turn, session: Thread, preamble: str) -> AsyncGenerator[Output]:
        files = turn.message.files
        message = user_message(_id(f"{turn.id} message"), preamble, turn.message.text, files)
        for id_ in (session.id, str(uuid4())):
            run = Run(session.but(id=id_, messages=[*session.messages, message]))
            try:
                async with aclosing(self._run(run, files=files)) as outputs:
                    async for output in outputs:
                        yield output
                break
            except _Blocked:
                if id_ != session.id:
                    raise
        for output in _ending(run.thread, run):
            yield output

    async def _go_on(
        self, turn: Turn, choice: Choice, session: Thread, aside: list[core.UserMessage]
    ) -> AsyncGenerator[Output]:
        pause = _read(Pause, choice.data)
        if pause is None or pause.thread.endpoint != session.endpoint:
            if choice.option is not None:
                yield _NOT_ITS_QUESTION
            return
        if choice.option is None or time.time() >= pause.deadline():
            if choice.option is not None or pause.answers:
                yield _TOO_LATE
            ended = closed(pause.thread.messages, NOT_RUN)
            yield _state(
                session.but(messages=[*merged(session.messages, pause.thread, ended), *aside])
            )
            return
        if turn.message.files:
            yield _NO_FILES
        problem = ""
        try:
            pause = pause.answered(choice.option)
        except Unfit as unfit:
            problem = str(unfit)
        if question := pause.question(time.time(), problem):
            yield _state(session.but(messages=[*session.messages, *aside]))
            yield question
            return
        run = Run(pause.thread)
        async with aclosing(self._run(run, resume=pause.resume())) as outputs:
            async for output in outputs:
                yield output
        joined = _joined(turn, session, run)
        for output in _ending(joined.but(messages=[*closed(joined.messages), *aside]), run):
            yield output

    async def _run(
        self,
        run: Run,
        *,
        files: tuple[File, ...] = (),
        resume: list[core.ResumeEntry] | None = None,
    ) -> AsyncGenerator[Output]:
        pace, has_begun = Pace(time.monotonic()), False
        async with (
            aclosing(self.post(_body(run.sent, files, resume))) as lines,
            aclosing(read_events(lines)) as events,
        ):
            async for event, size in events:
                match event:
                    case core.RunErrorEvent(message=message, code=code):
                        problem = self.shown(": ".join(filter(None, [code, message])))
                        kind = (
                            _Blocked if not has_begun and _BLOCKED.search(problem) else AgentError
                        )
                        raise kind(f"the agent's run failed: {problem}")
                    case core.RunFinishedEvent(outcome=core.RunFinishedCancelledOutcome()):
                        raise AgentError("the agent cancelled its run")
                outputs = list(run.take(event)) if event else []
                pace = pace.after(next(iter(outputs), None), time.monotonic(), size=size)
                for output in outputs:
                    has_begun = True
                    yield output
                if isinstance(event, core.RunFinishedEvent):
                    return
        raise AgentError("the agent's response ended without AG-UI's RUN_FINISHED")


def _body(thread: Thread, files: tuple[File, ...], resume: list[core.ResumeEntry] | None) -> Json:
    body = as_json(
        core.RunAgentInput(
            thread_id=thread.id,
            run_id=str(uuid4()),
            protocol_version=core.PROTOCOL_VERSION,
            messages=thread.messages,
            state=thread.state,
            resume=resume,
            # Servers before 1.0 insist on these.
            tools=[],
            context=[],
            forwarded_props={},
        )
    )
    if files:
        fill_in(body["messages"][-1], files)
    return body


def _joined(turn: Turn, session: Thread, resumed: Run) -> Thread:
    paused, ended = resumed.sent, resumed.thread
    known = {message.id for message in closed(paused.messages)}
    if session.id == _copy_id(paused) and all(each.id in known for each in session.messages):
        return ended
    # No thread on the server has had these messages in this order.
    return session.but(
        id=_id(turn.id),
        messages=merged(session.messages, paused, ended.messages),
        state=session.state if ended.state == paused.state else ended.state,
    )


def _ending(session: Thread, run: Run) -> Iterator[Output]:
    session = session.but(messages=closed(session.messages))
    if not run.interrupts:
        yield _state(session)
        return
    pause = Pause(thread=fitted(run.thread), interrupts=run.interrupts)
    if not pause.thread.messages:
        raise BadOutput("the interrupted exchange is too large to keep: the limit is 1 MiB")
    yield _state(session.but(id=_copy_id(pause.thread)))
    if question := pause.question(time.time()):
        yield question


def _state(session: Thread) -> State:
    return State(as_json(fitted(session)))


def _copy_id(paused: Thread) -> str:
    return _id(f"{paused.id} after {paused.messages[-1].id}")


def _id(seed: str) -> str:
    """Some servers take only UUIDs."""
    return str(uuid5(NAMESPACE_URL, seed))


def _read(shape: type[Stored], value: object) -> Stored | None:
    with suppress(ValidationError):
        return shape.model_validate(value)
    return None
