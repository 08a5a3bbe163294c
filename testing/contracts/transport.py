"""What the gateway relies on in a transport."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from typing import Any, ClassVar
from uuid import uuid4

import pytest
from attrs import evolve

from threadwise.adapters.clock import SystemClock
from threadwise.domain.conversation.answer import Answer
from threadwise.domain.delivery.layout import ChatLayout
from threadwise.domain.delivery.reconcile import after_try, next_step
from threadwise.domain.delivery.steps import Delivered, Step
from threadwise.domain.inputs.wire import Json
from threadwise.domain.routing.effects import Ask
from threadwise.ports.transport import KnowsPeople, Recoverable
from threadwise.testing.contracts.peer import PATIENCE_SECONDS, Peer, answers


class Run:
    """The gateway's side, by hand. Its vault, memory and cursor outlive each connection."""

    def __init__(self, peer: Peer) -> None:
        self._peer = peer
        self._saved: Json = {}
        self._memory: Json = {}
        self._seen: set[str] = set()
        self._job_id = uuid4().hex
        self.cursor: Json | None = None

    async def load(self, key: str) -> Any:
        return self._saved.get(key)

    async def save(self, key: str, value: Any, *, expires: bool = False) -> None:
        self._saved[key] = json.loads(json.dumps(value))

    @asynccontextmanager
    async def connection(self) -> AsyncIterator[None]:
        self.transport = self._peer.account.transport(self, SystemClock())
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                self.rules = await self.transport.connect()
                async with aclosing(self.transport.receive(self.cursor)) as self._batches:
                    self.asks: list[Ask] = []
                    self.asking_events: list[Any] = []
                    await self._take_batch()
                    yield
        finally:
            await self.transport.close()

    async def _take_batch(self) -> None:
        batch = await anext(self._batches)
        for event in batch.events:
            routed = self.rules.route(event, self._memory, 0)
            if routed.id not in self._seen:
                self._seen.add(routed.id)
                self._memory |= json.loads(json.dumps(routed.remember))
                if asks := [effect for effect in routed.effects if isinstance(effect, Ask)]:
                    self.asks += asks
                    self.asking_events.append(event)
        self.cursor = json.loads(json.dumps(batch.cursor))

    async def texts(self, count: int) -> list[str]:
        while len(self.asks) < count:
            await self._take_batch()
        return [ask.request.message.text.strip() for ask in self.asks]

    def step(self, text: str, *earlier: Step, reactions: tuple[str, ...] = ()) -> Step:
        answer = Answer(text=text, reactions=reactions)
        step = next_step(self._job_id, answer, self.rules.layout, earlier, complete=True)
        assert isinstance(step, Step)
        envelope = self.rules.envelope(
            step, json.loads(json.dumps(self.asks[0].address)), self._memory
        )
        return evolve(
            step, envelope=json.loads(json.dumps(envelope.fields)), started_at=SystemClock().now()
        )

    def forget_what_was_seen(self) -> set[str]:
        seen, self._seen = self._seen, set()
        return seen


@pytest.mark.asyncio
class TransportContract:
    """Subclass it as `Test...`, with a fixture `peer` that gives a `Peer`."""

    can_look_before_resending: ClassVar[bool] = True
    """False for a platform such as SMTP, where a resend may arrive twice."""

    async def test_what_came_before_the_first_start_is_not_received(self, peer: Peer) -> None:
        await peer.say("history")
        async with (run := Run(peer)).connection():
            await peer.say("news")
            assert await run.texts(1) == ["news"]

    async def test_what_came_between_two_connections_is_received_in_order(self, peer: Peer) -> None:
        async with (run := Run(peer)).connection():
            root = await peer.say("zero")
            await run.texts(1)
        for text in ("one", "two", "three"):
            await peer.say(text, root)
        async with run.connection():
            assert await run.texts(3) == ["one", "two", "three"]

    async def test_an_older_cursor_brings_a_message_again_under_the_same_id(
        self, peer: Peer
    ) -> None:
        async with (run := Run(peer)).connection():
            older = run.cursor
            await peer.say("one")
            await run.texts(1)
        run.cursor, ids = older, run.forget_what_was_seen()
        async with run.connection():
            assert await run.texts(1) == ["one"]
        assert run.forget_what_was_seen() & ids

    async def test_a_step_arrives_in_its_thread_and_a_resend_is_the_same_message(
        self, peer: Peer
    ) -> None:
        async with (run := Run(peer)).connection():
            root = await peer.say("question")
            await run.texts(1)
            step = run.step("answer é")
            first = await run.transport.perform(step)
        async with run.connection():
            second = await run.transport.perform(evolve(step, tries=1))
        assert isinstance(first, Delivered)
        assert second == first
        copies = 1 if self.can_look_before_resending else 2
        assert await answers(peer, copies) == [(root, "answer é")] * copies

    async def test_in_a_chat_an_edit_changes_the_message(self, peer: Peer) -> None:
        async with (run := Run(peer)).connection():
            root = await peer.say("question")
            await run.texts(1)
            post = run.step("draft")
            post = after_try(post, await run.transport.perform(post))
            is_chat = isinstance(run.rules.layout, ChatLayout)
            if is_chat:
                assert isinstance(await run.transport.perform(run.step("final", post)), Delivered)
        assert await answers(peer, 1) == [(root, "final" if is_chat else "draft")]

    async def test_a_reaction_can_be_repeated_and_is_no_message(self, peer: Peer) -> None:
        async with (run := Run(peer)).connection():
            if not (isinstance(run.rules.layout, ChatLayout) and run.rules.layout.reactions):
                pytest.skip("this platform has no reactions")
            root = await peer.say("question")
            await run.texts(1)
            reaction = run.step("answer", reactions=("👀",))
            first = await run.transport.perform(reaction)
            second = await run.transport.perform(evolve(reaction, tries=1))
            await run.transport.perform(run.step("answer", after_try(reaction, second)))
        assert isinstance(first, Delivered)
        assert second == first
        assert await answers(peer, 1) == [(root, "answer")]

    async def test_a_sender_is_identified_as_allow_would_match_them(self, peer: Peer) -> None:
        async with (run := Run(peer)).connection():
            if not isinstance(run.transport, KnowsPeople):
                pytest.skip("this transport looks nobody up")
            await peer.say("question")
            await run.texts(1)
            sender, address = run.asks[0].request.message.sender, run.asks[0].address
            decider = await run.transport.identify(sender, address)
        assert decider
        assert decider.id == sender

    async def test_a_persons_message_is_no_echo(self, peer: Peer) -> None:
        async with (run := Run(peer)).connection():
            if not isinstance(run.transport, Recoverable):
                pytest.skip("this transport does not tell echoes apart")
            await peer.say("question")
            await run.texts(1)
            assert not run.transport.is_echo(run.asking_events[0])
