"""One seeded run: people talk and a program sends on three platforms, while things break."""

import asyncio
import logging
from collections import defaultdict
from random import Random

from tests.simulation.agent import BRIEF, CAREFUL, DEADLY, SLOW, answer
from tests.simulation.deciders import respond
from tests.simulation.faults import break_things
from tests.simulation.invariants import check
from tests.simulation.journal import Journal
from tests.simulation.machines import Machine, keep_running
from tests.simulation.model.chat import MESSAGE_LENGTH
from tests.simulation.people import talk
from tests.simulation.program import send_things
from tests.simulation.setting import draw
from tests.simulation.spells import Spells
from tests.simulation.troubles import NEWCOMER, make_trouble
from threadwise.adapters.store.sqlite import SqliteMemory
from threadwise.testing import FakeClock, MemoryAccount

ALLOWED = ["ann", "bo", BRIEF, SLOW, DEADLY, CAREFUL, NEWCOMER]
CHAT = {
    "allow": ALLOWED,
    "ambient_channels": ["lounge"],
    "max_message_length": MESSAGE_LENGTH,
    "busy_notice": True,
}
PATIENCE_SECONDS = 300


class World:
    agent = staticmethod(answer)
    doings = (talk, send_things, break_things, make_trouble)
    check = check

    def __init__(self, seed, **fixed):
        self.random, self.clock = Random(seed), FakeClock()
        self.setting = draw(seed, self.random, fixed)
        self._database = SqliteMemory(self.clock)
        self.connection = self._database._connection
        self.accounts = self._open_accounts()
        self.chats = [account for account in self.accounts if account.platform != "email"]
        for account in self.accounts:
            account._server.clock = self.clock
        self.agent_away, self.store_away, self.power_cuts = Spells(), Spells(), Spells()
        self.files_away, self.login_refused, self.hangs = (defaultdict(Spells) for _ in range(3))
        self._has_faults = self.is_over = False
        self.keys, self.requests, self.targeted = {}, set(), set()
        self._responding = {}
        # What happened, for the model.
        self.acts, self.sends, self.written_up_to = {}, {}, defaultdict(int)
        self.runs, self.refusals, self.arrivals, self.all_machines = [], [], [], []

    def _open_accounts(self):
        pace = {} if self.setting.paces_matrix else {"rate_limit_per_second": 0}
        chat = CHAT | {"gather_seconds": self.setting.gather_seconds}
        return [
            MemoryAccount("matrix", **chat, **pace),
            MemoryAccount("mattermost", **chat),
            MemoryAccount("email", allow=ALLOWED, max_answers_per_hour=99),
        ]

    def account(self, name):
        return next(account for account in self.accounts if account.name == name)

    def some_account(self):
        """Mostly the same one, so that things meet."""
        return self.random.choice([*self.accounts, *[self.account(self.setting.busiest)] * 4])

    def happens(self, chance):
        return self._has_faults and self.random.random() < chance

    def in_flight(self, request):
        task = asyncio.create_task(request)
        self.requests.add(task)
        task.add_done_callback(self.requests.discard)
        return task

    def on_question(self, account, step, post):
        if step.job_id not in self._responding:  # a mail may come twice
            run = [r for r in self.runs if r.turn.id == step.job_id and r.question][-1]
            task = asyncio.create_task(respond(self, self.account(account), post, run))
            self._responding[step.job_id] = task
            self._tasks.append(task)

    def query(self, sql):
        return self.connection.execute(sql).fetchall()

    async def run(self):
        await self._database.open()
        self.journal = Journal(self.connection, self.clock)
        count, slow_chance = self.setting.gateways, self.setting.slow_chance
        self.machines = [Machine(self, self.random.random() < slow_chance) for _ in range(count)]
        self._tasks = [asyncio.create_task(keep_running(self, n)) for n in range(count)]
        try:
            await self._live()
        finally:
            self.is_over = True
            for task in self._tasks:
                task.cancel()

    async def _live(self):
        listening = "SELECT 1 FROM accounts WHERE cursor IS NOT NULL"
        await self._until(lambda: len(self.query(listening)) == len(self.accounts))
        self._has_faults = True
        activities = [asyncio.create_task(doing(self)) for doing in self.doings]
        self._tasks += activities
        await self._until(lambda: all(activity.done() for activity in activities))
        await asyncio.sleep(10)
        self._has_faults = False
        await self._wind_down()

    async def _wind_down(self):
        await self._until(self._is_quiet)

    def _is_quiet(self):
        """A draft may wait for good, and so may the question that it asks."""
        open_jobs = self.query("SELECT 1 FROM jobs WHERE state IN ('queued', 'ready', 'running')")
        timers = self.query(
            """SELECT 1 FROM timers WHERE fired_at IS NULL
               AND id NOT IN (SELECT id FROM questions WHERE draft_id IS NOT NULL)
               AND id NOT IN (SELECT id FROM jobs WHERE state = 'held')"""
        )
        return (
            not (open_jobs or timers)
            and all(task.done() for task in self._responding.values())
            and self._has_read_all()
        )

    def _has_read_all(self):
        """The echoes of the last answers need not be stored."""
        cursors = self.query("SELECT name, json_extract(cursor, '$.position') FROM accounts")
        return all(at >= self.written_up_to[name] for name, at in cursors)

    async def _until(self, condition):
        progress, idle_seconds = None, 0
        while not condition():
            await asyncio.sleep(2)
            for task in filter(asyncio.Task.done, self._tasks):
                task.result()
            before, progress = progress, self.journal.count("received", "delivered", "ended")
            idle_seconds = idle_seconds + 2 if progress == before else 0
            assert idle_seconds < PATIENCE_SECONDS, "the gateways made no progress"


def simulate(seed, kind=World, **fixed):
    """Raises AssertionError, with the seed and the threads, if a promise is broken."""
    world = kind(seed, **fixed)
    logger = logging.getLogger("threadwise")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        world.clock.run(world.run())
        world.check()
    except AssertionError as error:
        replay = f"replay: python -m tests.simulation 1 {seed}"
        error.add_note("\n".join([replay, *map(str, world.accounts)]))
        raise
    finally:
        logger.setLevel(level)
    return world


def complaint(seed, setting):
    try:
        simulate(seed, **setting)
    except AssertionError as error:
        return str(error)
    return ""
