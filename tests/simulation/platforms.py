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
    at: float


class FlakyAccount:
    """An account and its transport."""

    def __init__(self, machine, account):
        self.name, self.platform = account.name, account.platform
        self._machine, self._world, self._server = machine, machine.world, account._server

    def transport(self, vault, clock):
        return self

    async def connect(self):
        await self._machine.pause(0.3)
        if self._world.login_refused[self.name].left(self._world.clock.now()):
            self._disconnect("too many connections just now")
        return await self._server.connect()

    def _disconnect(self, why):
        self._machine.disconnections[self.name].add(self._world.clock.now(), 0)
        raise TransportError(why)

    async def find(self, target):
        await self._hang()
        return await self._server.find(target)

    async def thread(self, address):
        await self._reach_files()
        return await self._server.thread(address)

    async def download(self, file, max_bytes):
        await self._reach_files()
        return await self._server.download(file, max_bytes)

    async def _reach_files(self):
        await self._hang()
        if self._world.files_away[self.name].left(self._world.clock.now()):
            raise TransportError("the file server is away")

    async def _hang(self):
        """Only requests do. The news still comes, as by IMAP beside a silent SMTP server."""
        if seconds := self._world.hangs[self.name].left(self._world.clock.now()):
            await self._machine.sleep(seconds)

    async def receive(self, cursor):
        world, earlier = self._world, []
        async with aclosing(self._server.receive(cursor)) as batches:
            async for batch in batches:
                await self._machine.pause(1)
                if world.happens(0.05):
                    self._disconnect("the connection broke")
                events = [*batch.events, *(earlier if world.happens(0.2) else [])]
                if world.happens(0.2):
                    world.random.shuffle(events)
                earlier = list(batch.events)
                yield Batch(events, batch.cursor)

    async def perform(self, step):
        world = self._world
        self._machine.require_alive()
        hangs = world.hangs[self.name].left(world.clock.now()) > 0
        if hangs and world.random.random() < 0.5:  # else it is the response that hangs
            await self._hang()
            return Unknown("the request hung")
        if world.happens(0.07):
            return NotSent("rate limit", world.random.uniform(0, 20))
        if world.happens(0.05):
            return Unknown("the request was lost")
        if step.tries and self.platform != "email" and step.key in self._server.by_step:
            return Delivered(self._server.by_step[step.key].id)
        is_response_lost = hangs or world.happens(0.1)
        # A request that has left arrives, whatever becomes of its sender.
        outcome = await asyncio.shield(world.in_flight(self._arrive(step, is_response_lost)))
        await (self._hang() if hangs else self._machine.pause(0.5))
        return Unknown("the response was lost") if is_response_lost else outcome

    async def _arrive(self, step, is_response_lost):
        world = self._world
        await asyncio.sleep(world.random.uniform(0, 0.5))
        if self.platform != "email" and world.keys.get(step.key, 0) > world.clock.now():
            return Delivered(self._server.by_step[step.key].id)
        outcome = self._server._do(step)
        if isinstance(outcome, Delivered):
            world.keys[step.key] = world.clock.now() + KEY_LIFETIME_SECONDS
            folder = self._server.drafts if step.envelope.get("is_draft") else self._server.posts
            post, now = folder[outcome.message_id], world.clock.now()
            world.arrivals.append(Arrival(step, post, self._machine, is_response_lost, now))
            if step.part.asks:
                world.on_question(self.name, step, post)
        return outcome

    async def close(self):
        pass


class FlakyChat(FlakyAccount):
    """Its echoes and receipts may be stored late."""

    def is_echo(self, event):
        return self._server.is_echo(event)


def flaky(machine, account):
    return (FlakyAccount if account.platform == "email" else FlakyChat)(machine, account)
