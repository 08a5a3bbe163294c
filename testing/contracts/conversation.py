"""Conversations through a whole gateway, which come out the same on every platform."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from threadwise.app.config.limits import Limits
from threadwise.app.gateway import Gateway
from threadwise.domain.conversation import commands
from threadwise.domain.conversation.turn import Turn
from threadwise.domain.conversation.wishes import Later, Question, State, Wish
from threadwise.ports.agent import Agent
from threadwise.ports.transport import Asks
from threadwise.testing.contracts.peer import PATIENCE_SECONDS, Peer, answers
from threadwise.testing.contracts.transport import Run

_LONG = [f"word{number}" for number in range(5_000)]


async def _recall(turn: Turn) -> str:
    said = [entry.text.strip() for entry in turn.history if entry.role == "user"]
    match turn.message.text.strip():
        case "fail":
            raise RuntimeError("as asked")
        case "long":
            return " ".join(_LONG)
        case text:
            return " ".join([*said, text])


async def _waits(turn: Turn) -> AsyncIterator[str | Wish]:
    if turn.choice:
        yield f"{turn.choice.option} to {turn.choice.data} in {turn.state}"
    elif turn.trigger == "timer":
        yield f"{turn.message.text} in {turn.state}"
    elif turn.message.text.strip() == "deploy":
        yield State("staging")
        yield Question("Sure?", data="deploying")
    else:
        yield State("staging")
        yield Later(0, "look again")
        yield "noted"


@asynccontextmanager
async def _running(peer: Peer, directory: Path, agent: Agent = _recall) -> AsyncIterator[None]:
    gateway = Gateway(
        agent=agent,
        accounts=[peer.account],
        store=directory / "state",
        limits=Limits(agent_attempts=1),
    )
    serving = asyncio.create_task(gateway.serve())
    try:
        await asyncio.wait_for(gateway.ready(), PATIENCE_SECONDS)
        yield
    finally:
        gateway.stop()
        await serving


@pytest.mark.asyncio
class ConversationContract:
    """Subclass it as `Test...`, with a fixture `peer` that gives a `Peer`."""

    async def test_threads_keep_together_and_apart_across_a_restart(
        self, peer: Peer, tmp_path: Path
    ) -> None:
        async with _running(peer, tmp_path):
            apples, pears = await peer.say("apples"), await peer.say("pears")
            await answers(peer, 2)
        await peer.say("red", apples)
        async with _running(peer, tmp_path):
            await peer.say("green", pears)
            found = await answers(peer, 4)
        assert len(found) == 4
        assert set(found) == {
            (apples, "apples"),
            (pears, "pears"),
            (apples, "apples red"),
            (pears, "pears green"),
        }

    async def test_turns_keep_their_order_past_a_failure_and_a_reset(
        self, peer: Peer, tmp_path: Path
    ) -> None:
        async with _running(peer, tmp_path):
            root = await peer.say("one")
            for text in ("fail", "two", "!reset", "three"):
                await peer.say(text, root)
            found = await answers(peer, 5)
        assert found == [
            (root, text)
            for text in ("one", commands.FAILED, "one two", commands.RESET_DONE, "three")
        ]

    async def test_a_long_answer_arrives_whole_in_its_thread(
        self, peer: Peer, tmp_path: Path
    ) -> None:
        async with _running(peer, tmp_path):
            root = await peer.say("long")
            found = await answers(peer, 1)
            while not found[-1][1].endswith(_LONG[-1]):
                found = await answers(peer, len(found) + 1)
        assert " ".join(text for _, text in found).split() == _LONG
        assert {thread for thread, _ in found} == {root}

    async def test_a_timer_speaks_in_its_thread_with_the_state(
        self, peer: Peer, tmp_path: Path
    ) -> None:
        async with _running(peer, tmp_path, _waits):
            root = await peer.say("remind me")
            found = await answers(peer, 2)
        assert found == [(root, "noted"), (root, "look again in staging")]

    async def test_a_question_is_answered_while_the_gateway_is_down(
        self, peer: Peer, tmp_path: Path
    ) -> None:
        async with (run := Run(peer)).connection():
            if not isinstance(run.rules, Asks):
                pytest.skip("these rules take no answers to questions")
        async with _running(peer, tmp_path, _waits):
            root = await peer.say("deploy")
            await answers(peer, 1)
        await peer.say("Yes!", root)
        async with _running(peer, tmp_path, _waits):
            question, *rest = await answers(peer, 2)
        assert (question[0], question[1][:5]) == (root, "Sure?")
        assert rest == [(root, "yes to deploying in staging")]
