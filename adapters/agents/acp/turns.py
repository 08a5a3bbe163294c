"""Our turns as the agent's prompts.

A request for permission ends our turn with a question, while the agent's prompt stays open. That
prompt is parked under the turn's id, and the turn that follows the choice goes on reading it.
"""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from typing import TYPE_CHECKING

from attrs import evolve, frozen

from threadwise.adapters.agents.acp.prompts import NewMessage, Permission, Prompt
from threadwise.adapters.agents.acp.supervisor import Supervisor
from threadwise.adapters.agents.wording import missed, preamble
from threadwise.domain.conversation.turn import HistoryEntry, Notice, Turn
from threadwise.domain.conversation.wishes import Question, State
from threadwise.domain.inputs.wire import text_at
from threadwise.ports.agent import AgentError, AgentRefused, Output

if TYPE_CHECKING:
    from threadwise.adapters.agents.acp.connection import Connection

LAPSED = "The request has lapsed, and nothing was approved."
NOT_REPEATED = "The request has lapsed, so the decision was not sent again."
POSTPONED = "The agent is waiting for a decision. This is passed on after it."
NOT_PASSED_ON = "The agent gets what was written meanwhile with the next message."
BROKE_OFF = "(The agent broke off here.)"
_ENDINGS = {
    "cancelled": "cancelled its work",
    "max_tokens": "reached its token limit",
    "max_turn_requests": "reached its limit of steps",
    "refusal": "refused to go on",
}
_MAX_POSTPONED = 20
_MAX_LAPSED = 100


@frozen(kw_only=True)
class _Parked:
    session: str
    connection: "Connection"
    prompt: Prompt
    permission: Permission
    postponed: dict[str, Turn]
    """Messages that came meanwhile, by turn id. A session takes one prompt at a time."""


class Turns:
    def __init__(self, supervisor: Supervisor) -> None:
        self.supervisor = supervisor
        self._parked: dict[str, _Parked] = {}

    def held(self) -> dict[str, str]:
        return {key: each.session for key, each in self._parked.items() if each.permission.is_open}

    def let_go(self, question_id: str) -> None:
        if parked := self._parked.pop(question_id, None):
            parked.prompt.cancel()

    async def run(self, turn: Turn) -> AsyncGenerator[Output]:
        self.let_go(turn.id)  # what an earlier attempt asked was never shown
        steps = self._decide(turn) if turn.choice else self._tell(turn)
        has_text = starts_paragraph = False
        async with aclosing(steps):
            async for step in steps:
                if isinstance(step, NewMessage):
                    starts_paragraph = has_text
                elif isinstance(step, str):
                    yield "\n\n" + step.lstrip("\n") if starts_paragraph else step
                    has_text, starts_paragraph = True, False
                else:
                    yield step

    async def _tell(self, turn: Turn) -> AsyncGenerator[Output | NewMessage]:
        session_id = text_at(turn.state, "acp_session")
        for parked in self._parked.values():
            if parked.prompt.session_id != session_id:
                continue
            if parked.permission.is_open:
                if len(parked.postponed) < _MAX_POSTPONED:  # the rest are retold
                    parked.postponed[turn.id] = turn
                yield Notice(POSTPONED)
                return
            parked.postponed.clear()  # this turn retells them

        connection = await self.supervisor.connection()
        if session_id and await connection.reopen(session_id):
            prompt = await _send(connection, session_id, turn, missed(turn))
            async with aclosing(self._read(turn, connection, prompt, {})) as steps:
                async for step in steps:
                    yield step
            if not _is_lost(connection, prompt):
                return
        prompt = await _send(connection, await connection.new_session(), turn, turn.history)
        async with aclosing(self._read(turn, connection, prompt, {})) as steps:
            async for step in steps:
                yield step

    async def _decide(self, turn: Turn) -> AsyncGenerator[Output | NewMessage]:
        assert turn.choice
        parked = self._parked.pop(text_at(turn.choice.data, "question"), None)
        if not parked or parked.prompt.error:
            yield LAPSED if parked or turn.attempt == 1 else NOT_REPEATED
            if any(entry.role == "user" for entry in missed(turn)):
                yield f" {NOT_PASSED_ON}"
            return
        connection, prompt, permission = parked.connection, parked.prompt, parked.permission
        if not permission.is_open:
            prompt.put_first(LAPSED, NewMessage())
        permission.answer(permission.allow if turn.choice.option == "yes" else permission.reject)
        postponed = parked.postponed
        # A state would mark as told all that is missed, so there is none until that is true.
        is_told = not (turn.missed or turn.context)
        reading = self._read(turn, connection, prompt, postponed, is_told=is_told)
        async with aclosing(reading) as steps:
            async for step in steps:
                yield step
        if turn.id not in self._parked:
            async with aclosing(self._catch_up(turn, parked)) as steps:
                async for step in steps:
                    yield step

    async def _catch_up(self, turn: Turn, parked: _Parked) -> AsyncGenerator[Output | NewMessage]:
        """Sends the postponed messages. What fails here must not hide what the decision did."""
        connection, postponed = parked.connection, parked.postponed
        places = {each.missed for each in postponed.values()}
        retold = [entry for place, entry in enumerate(missed(turn)) if place not in places]
        context = turn.context
        try:
            while postponed and turn.id not in self._parked:
                yield NewMessage()
                message = postponed.pop(next(iter(postponed)))
                message = evolve(message, context=message.context + context)
                prompt = await _send(connection, parked.prompt.session_id, message, retold)
                retold, context = [], ()
                reading = self._read(turn, connection, prompt, postponed, is_told=not postponed)
                async with aclosing(reading) as steps:
                    async for step in steps:
                        yield step
        except AgentError:
            yield NewMessage()
            yield f"{BROKE_OFF} {NOT_PASSED_ON}"

    async def _read(
        self,
        turn: Turn,
        connection: "Connection",
        prompt: Prompt,
        postponed: dict[str, Turn],
        *,
        is_told: bool = True,
    ) -> AsyncGenerator[Output | NewMessage]:
        """Until the prompt ends or asks. If the turn ends before that, the prompt is cancelled."""
        state = [State({"acp_session": prompt.session_id})] if is_told else []
        try:
            while (event := await prompt.next()) is not None:
                if not isinstance(event, Permission):
                    yield event
                elif event.is_open:
                    break
        except BaseException:
            prompt.cancel()
            raise
        if isinstance(event, Permission):
            self._forget_lapsed()
            self._parked[turn.id] = _Parked(
                session=turn.session,
                connection=connection,
                prompt=prompt,
                permission=event,
                postponed=postponed,
            )
            last: list[Output | NewMessage] = [
                *state,
                Question(event.question, data={"question": turn.id}),
            ]
        elif _is_lost(connection, prompt):
            last = []
        else:
            last = [*_ending(prompt), *state]
        for step in last:
            yield step

    def _forget_lapsed(self) -> None:
        """Their choice turns come at once, unless the session was reset just then."""
        lapsed = [key for key, each in self._parked.items() if not each.permission.is_open]
        for key in lapsed[:-_MAX_LAPSED]:
            self.let_go(key)


async def _send(
    connection: "Connection", session_id: str, turn: Turn, retold: Sequence[HistoryEntry]
) -> Prompt:
    message = turn.message
    return await connection.prompt(session_id, preamble(turn, retold), message.files, message.text)


def _is_lost(connection: "Connection", prompt: Prompt) -> bool:
    """Hermes loads a session that it does not know, and then refuses its prompts without a word."""
    is_refused = prompt.stop_reason == "refusal" and prompt.is_empty
    return is_refused and not connection.has_session(prompt.session_id)


def _ending(prompt: Prompt) -> list[str | NewMessage]:
    if prompt.error:
        raise prompt.error
    if not (cause := _ENDINGS.get(prompt.stop_reason)):
        return []
    if prompt.is_empty:
        raise AgentRefused(f"the agent {cause} before its first word")
    return [NewMessage(), f"(The agent {cause}.)"]
