"""One seeded run: people talk and a program sends on three platforms, while things break."""

import asyncio
import logging
from random import Random

from tests.simulation.faults import break_things
from tests.simulation.invariants import check
from tests.simulation.journal import Journal
from tests.simulation.machines import Machine
from tests.simulation.model.chat import MESSAGE_LENGTH
from tests.simulation.people import talk
from tests.simulation.program import send_things
from threadwise.adapters.store.sqlite import SqliteMemory
from threadwise.testing import FakeClock, MemoryAccount

CHAT = {
    "allow": ["ann", "bo"],
    "ambient_channels": ["lounge"],
    "max_message_length": MESSAGE_LENGTH,
    "busy_notice": True,
}
PATIENCE_SECONDS = 300


class World:
    def __init__(self, seed):
        self.random, self.clock = Random(seed), FakeClock()
        self.is_shared = self.random.random() < 0.6
        self.outage_chance = self.random.choice([0.003, 0.01, 0.04])
        self._database = SqliteMemory(self.clock)
        self.connection = self._database._connection
        self.accounts = [
            MemoryAccount("matrix", **CHAT),
            MemoryAccount("mattermost", **CHAT),
            MemoryAccount("email", allow=["ann", "bo"]),
        ]
        self._busiest = self.random.choice(self.accounts)
        self._has_faults = False
        self.keys, self.requests, self.targeted = {}, set(), set()
        # What happened, for the model.
        self.acts, self.sends = {}, {}
        self.runs, self.arrivals, self.shutdowns = [], [], []

    def account(self, name):
        return next(account for account in self.accounts if account.name == name)

    def some_account(self):
        """Mostly the same one, so that things meet."""
        return self.random.choice([*self.accounts, *[self._busiest] * 4])

    def happens(self, chance):
        return self._has_faults and self.random.random() < chance

    def in_flight(self, request):
        task = asyncio.create_task(request)
        self.requests.add(task)
        task.add_done_callback(self.requests.discard)
        return task

    def query(self, sql):
        return self.connection.execute(sql).fetchall()

    async def run(self):
        await self._database.open()
        self.journal = Journal(self.connection, self.clock)
        count = self.random.choice([1, 2, 2, 3]) if self.is_shared else 1
        self.machines = [
            Machine(self, self.is_shared and self.random.random() < 0.15) for _ in range(count)
        ]
        try:
            await self._live()
        finally:
            for machine in self.machines:
                machine.switch_off()

    async def _live(self):
        await self._until(lambda: self.query("SELECT COUNT(cursor) FROM accounts") == [(3,)])
        self._has_faults = True
        activity = asyncio.gather(talk(self), send_things(self), break_things(self))
        await self._until(activity.done)
        activity.result()
        await asyncio.sleep(10)
        self._has_faults = False
        await self._until(self._is_quiet)
        for machine in self.machines:
            assert not machine.serving.done(), f"a gateway ended: {machine.serving.exception()!r}"

    def _is_quiet(self):
        cursors = dict(self.query("SELECT name, json_extract(cursor, '$.position') FROM accounts"))
        open_jobs = self.query("SELECT 1 FROM jobs WHERE state IN ('queued', 'ready', 'running')")
        return not open_jobs and all(
            cursors[account.name] == len(account._server._events) for account in self.accounts
        )

    async def _until(self, condition):
        progress, idle_seconds = None, 0
        while not condition():
            await asyncio.sleep(2)
            before, progress = progress, self.journal.count("received", "delivered", "ended")
            idle_seconds = idle_seconds + 2 if progress == before else 0
            assert idle_seconds < PATIENCE_SECONDS, "the gateways made no progress"


def simulate(seed):
    """Raises AssertionError, with the seed and the threads, if a promise is broken."""
    world = World(seed)
    logger = logging.getLogger("threadwise")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        world.clock.run(world.run())
        check(world)
    except AssertionError as error:
        error.add_note(
            "\n".join([f"replay: python -m tests.simulation 1 {seed}", *map(str, world.accounts)])
        )
        raise
    finally:
        logger.setLevel(level)
    return world
