"""1,000 messages through real servers, while everything that can fail does.

    make faults

FAULTS_SEED picks another plan of messages and faults. The timing is the machine's, so a seed
does not replay exactly.
"""

import asyncio
import os
import random
import sqlite3
import time
from collections import Counter
from contextlib import AsyncExitStack, closing, suppress

import psycopg
import pytest

from tests.faults.endpoint import Endpoint
from tests.faults.platforms import Email, Matrix, Mattermost, hang, restart
from tests.faults.tally import Question, agent, tally
from tests.support import dovecot
from tests.support.postgres import INITDB, PostgresServer
from tests.support.proxy import Proxy
from tests.support.required import require
from tests.support.running import process, write_config
from tests.support.waiting import eventually

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1200)]

SEED = int(os.environ.get("FAULTS_SEED", 1))
KILLS, MESSAGES_PER_KILL = 50, 20
BROKEN = ("failed visibly", "lost", "misdelivered", "doubled", "out of order", "garbled")
OUTAGE_SECONDS = 8


class Worker:
    """A `threadwise run` process that is started again whenever it ends."""

    def __init__(self, directory, faults):
        self._directory, self._faults = directory, faults
        self._stack = AsyncExitStack()

    async def __aenter__(self):
        self._child = await self._stack.enter_async_context(process(self._directory, ready=False))
        self.ready = asyncio.create_task(self._child.stdout.readline())
        return self

    async def __aexit__(self, *_):
        await self._stack.aclose()

    async def kill(self):
        await self._replace("kill -9" if self._child.returncode is None else "exits")

    async def revive(self):
        if self._child.returncode is not None:
            await self._replace("exits")

    async def _replace(self, cause):
        self._faults[cause] += 1
        await self._stack.aclose()
        await self.__aenter__()


class Agent(Endpoint):
    name = "agent"

    def faults(self):
        return [self.outage] * 2 + [self.overload] * 2

    async def outage(self):
        """Its running answers break off, and it refuses connections."""
        async with self.down():
            await asyncio.sleep(OUTAGE_SECONDS)

    async def overload(self):
        self.status = 503
        await asyncio.sleep(OUTAGE_SECONDS)
        self.status = 200


class Sqlite:
    workers = 1

    async def start(self, stack, directory):
        self._file = directory / "state" / "state.db"
        return {"directory": "state"}

    def connect(self):
        return sqlite3.connect(self._file)

    def faults(self):
        return []


class Postgres:
    name = "postgres"
    workers = 3

    async def start(self, stack, directory):
        require(INITDB, "PostgreSQL")
        self._server = stack.enter_context(PostgresServer())
        self._url = self._server.new_database()
        self._proxy = await stack.enter_async_context(Proxy(self._server.port))
        self._is_up = asyncio.Lock()
        return {"url": self._url.replace(f":{self._server.port}/", f":{self._proxy.port}/")}

    def connect(self):
        return psycopg.connect(self._url)

    def faults(self):
        return [self.restart] * 2 + [self.cut] * 5 + [self.hang] * 2

    async def restart(self):
        async with self._is_up:
            await restart(self._server)

    async def cut(self):
        self._proxy.cut()

    async def hang(self):
        await hang(self._proxy)


def jobs_by(column, store):
    sql = f"SELECT {column}, COUNT(*) FROM jobs WHERE {column} IS NOT NULL GROUP BY {column}"
    with closing(store.connect()) as connection:
        return dict(connection.execute(sql).fetchall())


async def ask(platform, lane, parts, pause, *, after):
    await asyncio.sleep(after)
    async with platform.is_up:
        id_ = await platform.say(lane, f"{lane.name} {len(lane.asked)} {parts} {pause}")
        lane.asked.append(Question(id_, parts))


async def inflict(fault, faults, *, after):
    await asyncio.sleep(after)
    await fault()
    if fault.__name__ != "lose_a_response":  # counted when one is really lost
        faults[f"{fault.__self__.name} {fault.__name__}s"] += 1


async def storm(platforms, endpoint, store, workers, faults):
    """Rounds of a burst of messages, some faults, and a kill in the midst of the work."""
    rng = random.Random(SEED)
    plan = [[] for _ in range(KILLS)]
    planned = store.faults() + endpoint.faults()
    for platform in platforms:
        planned += [platform.restart, platform.hang] * 2
        planned += [platform.cut, platform.lose_a_response] * 8
    for fault in planned:
        plan[rng.randrange(2, KILLS - 2)].append(fault)
    async with asyncio.TaskGroup() as tasks:
        for due in plan:
            victim = rng.choice(workers)
            if rng.random() < 0.85:  # otherwise it dies while it starts
                await asyncio.wait([victim.ready], timeout=4)
            for _ in range(MESSAGES_PER_KILL):
                platform = rng.choice(platforms)
                # The slow answers are streamed.
                parts, pause = rng.choices([(1, 0.2), (3, 0.05), (3, 0.8)], [80, 15, 5])[0]
                lane = rng.choice(platform.lanes)
                tasks.create_task(ask(platform, lane, parts, pause, after=rng.uniform(0, 2)))
            for fault in due:
                tasks.create_task(inflict(fault, faults, after=rng.uniform(0, 2)))
            await asyncio.sleep(rng.uniform(0.3, 3) + (len(workers) > 1) * 1.5)
            await victim.kill()
            for worker in workers:
                await worker.revive()
    while faults["kill -9"] < KILLS:  # a victim had exited by itself
        await asyncio.sleep(rng.uniform(1, 3))
        await rng.choice(workers).kill()


async def settle(store, workers):
    """The store only says when to count, so that a late double is counted too."""
    with suppress(TimeoutError):
        async with asyncio.timeout(400):
            while True:
                for worker in workers:
                    await worker.revive()
                states = await asyncio.to_thread(jobs_by, "state", store)
                if sum(states.values()) >= KILLS * MESSAGES_PER_KILL and not (
                    states.keys() & {"queued", "ready", "running"}
                ):
                    break
                await asyncio.sleep(1)
    await asyncio.sleep(3)


async def count_on(platform, directory):
    """What was seen is kept beside the log, since a run cannot be replayed."""
    seen = await platform.seen()
    (directory / f"seen on {platform.name}").write_text("".join(f"{line}\n" for line in seen))
    return tally(platform.lanes, seen)


@pytest.mark.parametrize("kind", [Sqlite, Postgres], ids=["sqlite", "postgres"])
async def test_nothing_is_lost_doubled_or_misdelivered(kind, tmp_path):
    require(dovecot.is_installed(), "Dovecot 2.3")
    began, faults = time.monotonic(), Counter()
    store, mail = kind(), Email()
    platforms = [Matrix(), Mattermost(), mail]
    async with AsyncExitStack() as stack:
        tables = {platform.name: await platform.start(stack, tmp_path) for platform in platforms}
        endpoint = await stack.enter_async_context(Agent(agent))
        tables |= {"agent": endpoint.table, "store": await store.start(stack, tmp_path)}
        write_config(tmp_path, "", **tables)
        workers = [
            await stack.enter_async_context(Worker(tmp_path, faults)) for _ in range(store.workers)
        ]
        await eventually(lambda: all(worker.ready.done() for worker in workers))
        assert all(worker.ready.result() for worker in workers), (tmp_path / "log").read_text()
        for platform in platforms:
            await platform.gather()
        await storm(platforms, endpoint, store, workers, faults)
        await settle(store, workers)
        counts = {p.name: await count_on(p, tmp_path) for p in platforms}
        states, errors = jobs_by("state", store), jobs_by("error", store)

    faults.update({f"{p.name} responses lost": p.responses_lost() for p in platforms})
    print(
        f"\n{kind.__name__}, {store.workers} worker(s), seed {SEED}, {time.monotonic() - began:.0f} s"
    )
    for name, count in counts.items():
        columns = ("sent", "answered", "told to wait", *BROKEN)
        print(f"{name:<11}", ", ".join(f"{column} {count[column]}" for column in columns))
    print(f"doubled mails (same Message-ID): {mail.resent}")
    print("faults:", ", ".join(f"{name} {count}" for name, count in sorted(faults.items())))
    print(f"jobs: {states}; errors: {errors}; log: {tmp_path / 'log'}")

    total = sum(counts.values(), Counter())
    assert {column: total[column] for column in BROKEN} == dict.fromkeys(BROKEN, 0)
    assert total["sent"] == total["answered"] == KILLS * MESSAGES_PER_KILL
    # A mail whose every copy went unconfirmed is left to the operator, though it has arrived.
    unconfirmed = sum(count for error, count in errors.items() if "without a confirmation" in error)
    assert states == +Counter(done=total["sent"] - unconfirmed, failed=unconfirmed)
