"""A gateway process that can die, stall or slow down at any await.

Every call to the store or a platform takes a random time, so a fault at a random moment falls
between any two of them: before a commit or after it, before a request arrives or after.
"""

import asyncio
from functools import partial
from math import inf

from tests.simulation.agent import answer
from tests.simulation.database import SLOW_COMMIT_SECONDS, FlakyDatabase
from tests.simulation.platforms import FlakyAccount
from threadwise import Gateway, Limits
from threadwise.adapters.store.sql import SqlStore

ATTEMPTS = 3
_RECOVERY_SECONDS = SLOW_COMMIT_SECONDS


class Machine:
    def __init__(self, world, is_always_slow):
        self.world = world
        self.is_always_slow = is_always_slow
        self._disturbances = [(0, inf)] if is_always_slow else []
        self._is_dead, self._stalled_until, self._slow_until = False, 0, 0
        self.gateway = Gateway(
            agent=partial(answer, self),
            accounts=[FlakyAccount(self, account) for account in world.accounts],
            store=SqlStore(FlakyDatabase(self), history_length=100),
            limits=Limits(concurrent_turns=3, agent_attempts=ATTEMPTS, agent_timeout_seconds=3600),
            clock=world.clock,
        )
        self.serving = asyncio.create_task(self.gateway.serve())

    def crash(self):
        self._disturb(inf)
        self.switch_off()

    def switch_off(self):
        self._is_dead = True
        self.serving.cancel()

    def stop(self):
        self._disturb(inf)
        self.gateway.stop()

    def stall(self, seconds):
        self._stalled_until = self._disturb(seconds)

    def slow_down(self, seconds):
        self._slow_until = self._disturb(seconds)

    def _disturb(self, seconds):
        now = self.world.clock.now()
        self._disturbances.append((now, now + seconds + _RECOVERY_SECONDS))
        return now + seconds

    @property
    def was_disturbed(self):
        return bool(self._disturbances)

    def was_disturbed_within(self, start, end):
        return any(began <= end and start <= ended for began, ended in self._disturbances)

    @property
    def is_slow(self):
        return self.is_always_slow or self.world.clock.now() < self._slow_until

    async def pause(self, longest):
        await self.sleep(self.world.random.uniform(0, longest))

    async def sleep(self, seconds):
        await asyncio.sleep(seconds)
        while (left := self._stalled_until - self.world.clock.now()) > 0:
            await asyncio.sleep(left + 0.001)
        self.require_alive()

    def require_alive(self):
        if self._is_dead:
            raise asyncio.CancelledError
