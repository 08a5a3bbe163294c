"""One machine's way to a platform: it delays, repeats, reorders and loses things."""

import asyncio
from contextlib import aclosing

from attrs import define

from threadwise.domain.delivery.steps import Delivered, NotSent, Step, Unknown
from threadwise.ports import Batch, TransportError
from threadwise.testing.posts import Post

KEY_LIFETIME_SECONDS = 30
"""As Mattermost's pending_post_id. A platform may forget sooner, by restarting."""


@define
class Arrival:
    """A request that a platform carried out."""

    step: Step
    post: Post
    machine: object
    is_response_lost: bool


class FlakyAccount:
    """An account and its transport."""

    def __init__(self, machine, account):
        self.name, self.platform = account.name, account.platform
        self._machine, self._world, self._server = machine, machine.world, account._server
        self.find, self.thread = self._server.find, self._server.thread
        self.download = self._server.download

    def transport(self, vault, clock):
        return self

    async def connect(self):
        await self._machine.pause(0.3)
        return await self._server.connect()

    async def receive(self, cursor):
        world, earlier = self._world, []
        async with aclosing(self._server.receive(cursor)) as batches:
            async for batch in batches:
                await self._machine.pause(1)
                if world.happens(0.05):
                    raise TransportError("the connection broke")
                events = [*batch.events, *(earlier if world.happens(0.2) else [])]
                if world.happens(0.2):
                    world.random.shuffle(events)
                earlier = list(batch.events)
                yield Batch(events, batch.cursor)

    async def perform(self, step):
        world = self._world
        self._machine.require_alive()
        if world.happens(0.07):
            return NotSent("rate limit", world.random.uniform(0, 20))
        if world.happens(0.05):
            return Unknown("the request was lost")
        if step.tries and self.platform != "email" and step.key in self._server.by_step:
            return Delivered(self._server.by_step[step.key].id)
        is_response_lost = world.happens(0.1)
        # A request that has left arrives, whatever becomes of its sender.
        outcome = await asyncio.shield(world.in_flight(self._arrive(step, is_response_lost)))
        await self._machine.pause(0.5)
        return Unknown("the response was lost") if is_response_lost else outcome

    async def _arrive(self, step, is_response_lost):
        world = self._world
        await asyncio.sleep(world.random.uniform(0, 0.5))
        if self.platform != "email" and world.keys.get(step.key, 0) > world.clock.now():
            return Delivered(self._server.by_step[step.key].id)
        outcome = self._server._do(step)
        if isinstance(outcome, Delivered):
            world.keys[step.key] = world.clock.now() + KEY_LIFETIME_SECONDS
            post = self._server.posts[outcome.message_id]
            world.arrivals.append(Arrival(step, post, self._machine, is_response_lost))
        return outcome

    async def close(self):
        pass
