"""A gateway process that can die, stall or slow down at any await.

Every call to the store or a platform takes a random time, so a fault at a random moment falls
between any two of them: before a commit or after it, before a request arrives or after.
"""

import asyncio
from collections import defaultdict
from functools import partial
from math import inf

from tests.simulation.database import SLOW_COMMIT_SECONDS, FlakyDatabase
from tests.simulation.platforms import flaky
from tests.simulation.spells import Spells
from threadwise import Gateway, Limits
from threadwise.adapters.store.sql import SqlStore

ATTEMPTS = 3
CONCURRENT_TURNS = 3


class Machine:
    def __init__(self, world, is_always_slow):
        self.world, self.number = world, len(world.all_machines)
        world.all_machines.append(self)
        self.is_always_slow = is_always_slow
        self._stalls, self._slowness = Spells(), Spells()
        if is_always_slow:
            self.slow_down(inf)
        # What happened, for the model.
        self.started_at, self.stopped_at, self.off_at = world.clock.now(), inf, inf
        self.killer = None
        self.lost_receipts = set()
        self.disconnections = defaultdict(Spells)
        self.gateway = Gateway(
            agent=partial(world.agent, self),
            accounts=[flaky(self, account) for account in world.accounts],
            store=SqlStore(FlakyDatabase(self), history_length=100),
            limits=Limits(
                concurrent_turns=CONCURRENT_TURNS,
                agent_attempts=ATTEMPTS,
                agent_timeout_seconds=3600,
                away_wait_seconds=world.setting.away_wait_seconds,
            ),
            clock=world.clock,
        )
        self.serving = asyncio.create_task(self.gateway.serve())

    def crash(self, killer=None):
        if self.off_at == inf:
            self.off_at, self.killer = self.world.clock.now(), killer
            self.serving.cancel()

    def stop(self):
        self.stopped_at = min(self.stopped_at, self.world.clock.now())
        self.gateway.stop()

    def stall(self, seconds):
        self._stalls.add(self.world.clock.now(), seconds)

    def slow_down(self, seconds):
        self._slowness.add(self.world.clock.now(), seconds)

    @property
    def is_slow(self):
        return self._slowness.left(self.world.clock.now()) > 0

    def was_disturbed(self, start=0, end=inf):
        return (
            min(self.stopped_at, self.off_at) < end
            or self._stalls.touch(start, end, lingering=1)
            or self._slowness.touch(start, end, lingering=SLOW_COMMIT_SECONDS)
        )

    async def pause(self, longest):
        await self.sleep(self.world.random.uniform(0, longest))

    async def sleep(self, seconds):
        await asyncio.sleep(seconds)
        while left := self._stalls.left(self.world.clock.now()):
            await asyncio.sleep(left + 0.001)
        self.require_alive()

    def require_alive(self):
        if self.off_at < inf or self.world.is_over:
            raise asyncio.CancelledError


async def keep_running(world, place):
    """As a service manager does. A gateway may end only when it is stopped or killed."""
    while True:
        machine = world.machines[place]
        await asyncio.wait([machine.serving])
        if machine.off_at == inf:
            error = machine.serving.exception()
            was_told_to = machine.stopped_at < inf and not error
            assert was_told_to, f"a gateway ended: {error!r}"
            machine.crash()
        await asyncio.sleep(world.random.choice([0, 0, 5, 20]))
        await asyncio.sleep(world.power_cuts.left(world.clock.now()))
        world.machines[place] = Machine(world, machine.is_always_slow)
