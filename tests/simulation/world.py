"""One seeded run: people talk on three platforms while gateways crash, stall and restart."""

import asyncio
import logging
from random import Random

from tests.simulation.invariants import check
from tests.simulation.machines import Machine
from threadwise.adapters.store.sqlite import SqliteMemory
from threadwise.testing import FakeClock, MemoryAccount

CHAT = {
    "allow": ["ann", "bo"],
    "ambient_channels": ["lounge"],
    "max_message_length": 64,
    "busy_notice": True,
}
MESSAGES = 14


class World:
    def __init__(self, seed):
        self.random, self.clock = Random(seed), FakeClock()
        self.is_shared = self.random.random() < 0.5
        self.database = SqliteMemory(self.clock)
        self.accounts = [
            MemoryAccount("matrix", **CHAT),
            MemoryAccount("mattermost", **CHAT),
            MemoryAccount("email", allow=["ann", "bo"]),
        ]
        self.said, self.turns, self.keys = [], [], {}
        self.has_faults = False
        self._requests = set()

    def in_flight(self, request):
        task = asyncio.create_task(request)
        self._requests.add(task)
        task.add_done_callback(self._requests.discard)
        return task

    def query(self, sql, *parameters):
        return self.database._connection.execute(sql, parameters).fetchall()

    async def run(self):
        await self.database.open()
        self._machines = [Machine(self) for _ in range(3 if self.is_shared else 1)]
        await self._until(lambda: self.query("SELECT COUNT(cursor) FROM accounts") == [(3,)])
        self.has_faults = True
        await asyncio.gather(self._talk(), self._break_things())
        self.has_faults = False
        await asyncio.sleep(45)  # stalls end, seats change hands, and the rest is received
        await self._until(
            lambda: (
                not self.query("SELECT 1 FROM jobs WHERE state IN ('queued', 'ready', 'running')")
            )
        )
        for machine in self._machines:
            assert not machine.serving.done(), machine.serving.exception()
            machine.crash()

    async def _until(self, condition):
        for _ in range(600):
            if condition():
                return
            await asyncio.sleep(1)
        raise AssertionError("the gateways made no progress")

    async def _talk(self):
        random = self.random
        for number in range(MESSAGES):
            await asyncio.sleep(random.expovariate(0.5))
            account, sender = (
                random.choice(self.accounts),
                random.choice(["ann", "ann", "bo", "eve"]),
            )
            threads = [
                post
                for where, post in self.said
                if where is account and "direct" not in post.channel
            ]
            options = {
                "mention": random.random() < 0.7,
                "channel": random.choice(["general", "lounge"]),
            }
            if threads and random.random() < 0.6:
                options[random.choice(["thread", "thread", "reply_to"])] = random.choice(threads)
            elif account.platform != "email":
                options["direct"] = random.random() < 0.3
            cc = ["cy"] * (random.random() < 0.3)
            self.said.append(
                (account, account.say(sender, f"{sender}{number} hello", cc=cc, **options))
            )

    async def _break_things(self):
        random = self.random
        for _ in range(random.randrange(8)):
            await asyncio.sleep(random.expovariate(0.2))
            number = random.randrange(len(self._machines))
            machine = self._machines[number]
            fault = random.choice(["crash", "crash", "stop", "stall", "forget"])
            if fault == "stall":
                machine.stall(random.uniform(1, 40))
            elif fault == "forget":
                # A platform that restarts also drops the requests that it was working on.
                if not self._requests:
                    self.keys.clear()
            else:
                getattr(machine, fault)()
                await asyncio.wait([machine.serving])
                await asyncio.sleep(random.choice([0, 0, 5, 40]))
                self._machines[number] = Machine(self)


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
