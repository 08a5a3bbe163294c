"""A gateway process that can die or stall at any await, and what it talks to.

Every call to the store or a platform takes a random time, so a fault at a random moment falls
between any two of them: before a commit or after it, before a request arrives or after.
"""

import asyncio
from contextlib import aclosing

from threadwise import Gateway, Limits
from threadwise.adapters.store.sql import SqlStore
from threadwise.domain.delivery.steps import Delivered, NotSent, Unknown
from threadwise.ports import Batch, TransportError

KEY_LIFETIME_SECONDS = 30
"""As Mattermost's pending_post_id. A platform may forget sooner, by restarting."""


class Machine:
    def __init__(self, world):
        self.world = world
        self._is_dead, self._stalled_until = False, 0
        gateway = Gateway(
            agent=self._agent,
            accounts=[FlakyAccount(self, account) for account in world.accounts],
            store=SqlStore(FlakyDatabase(self), history_length=100),
            limits=Limits(concurrent_turns=3, agent_timeout_seconds=120),
            clock=world.clock,
        )
        self.stop = gateway.stop
        self.serving = asyncio.create_task(gateway.serve())

    def crash(self):
        self._is_dead = True
        self.serving.cancel()

    def stall(self, seconds):
        self._stalled_until = self.world.clock.now() + seconds

    async def pause(self, longest):
        await asyncio.sleep(self.world.random.uniform(0, longest))
        while (left := self._stalled_until - self.world.clock.now()) > 0:
            await asyncio.sleep(left + 0.001)
        if self._is_dead:
            raise asyncio.CancelledError

    async def _agent(self, turn):
        """Its answer differs from run to run, in words and in length, but names its question."""
        random, tag = self.world.random, turn.message.text.split()[0]
        self.world.turns.append(turn)
        run = len(self.world.turns)
        count = random.choice([1, 1, 3, 12])
        for n in range(count):
            await self.pause(0.8)
            if random.random() < 0.02:
                raise RuntimeError("the agent fails at times")
            yield f"{tag}.{run}.{n}/{count} "


class FlakyDatabase:
    def __init__(self, machine):
        self._machine, self._world = machine, machine.world
        self.is_shared = self._world.is_shared
        self._one_at_a_time = asyncio.Lock()

    async def open(self):
        await self._world.database.open()

    async def transact(self, work):
        async with self._one_at_a_time:
            await self._machine.pause(0.05)
            result = await self._world.database.transact(work)
            if (
                self.is_shared and self._world.random.random() < 0.005
            ):  # the commit's receipt is lost
                result = await self._world.database.transact(work)
            await self._machine.pause(0.05)
            return result

    async def changed(self):
        await asyncio.sleep(2 if self.is_shared else 10**6)

    async def close(self):
        pass


class FlakyAccount:
    """An account and its transport."""

    def __init__(self, machine, account):
        self.name, self.platform = account.name, account.platform
        self._machine, self._world, self._server = machine, machine.world, account._server
        self.find, self.thread, self.download = (
            self._server.find,
            self._server.thread,
            self._server.download,
        )

    def transport(self, vault, clock):
        return self

    def _happens(self, chance):
        return self._world.has_faults and self._world.random.random() < chance

    async def connect(self):
        await self._machine.pause(0.3)
        return await self._server.connect()

    async def receive(self, cursor):
        earlier = []
        async with aclosing(self._server.receive(cursor)) as batches:
            async for batch in batches:
                await self._machine.pause(1)
                if self._happens(0.05):
                    raise TransportError("the connection broke")
                events = [*batch.events, *(earlier if self._happens(0.2) else [])]
                if self._happens(0.2):
                    self._world.random.shuffle(events)
                earlier = list(batch.events)
                yield Batch(events, batch.cursor)

    async def perform(self, step):
        if self._happens(0.1):
            return NotSent("rate limit", self._world.random.uniform(0, 40))
        if self._happens(0.05):
            return Unknown("the request was lost")
        if (
            step.tries
            and self.platform != "email"
            and (found := self._server.by_step.get(step.key))
        ):
            return Delivered(found.id)
        # A request that has left arrives, whatever becomes of its sender.
        outcome = await asyncio.shield(self._world.in_flight(self._arrive(step)))
        await self._machine.pause(0.5)
        return Unknown("the response was lost") if self._happens(0.1) else outcome

    async def _arrive(self, step):
        world = self._world
        await asyncio.sleep(world.random.uniform(0, 0.5))
        if self.platform != "email" and world.keys.get(step.key, 0) > world.clock.now():
            return Delivered(self._server.by_step[step.key].id)
        outcome = self._server._do(step)
        if isinstance(outcome, Delivered):
            world.keys[step.key] = world.clock.now() + KEY_LIFETIME_SECONDS
        return outcome

    async def close(self):
        pass
