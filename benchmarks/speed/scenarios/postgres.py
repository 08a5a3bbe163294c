"""Several workers on one PostgreSQL beside a single one, each with the same backlog of new threads."""

from contextlib import AsyncExitStack
from functools import partial
from statistics import median

from benchmarks.speed.platforms.mattermost import mattermost
from benchmarks.speed.rig import Rig, Unmeasured
from benchmarks.speed.table import Aim, Row
from benchmarks.speed.timing import interleaved, turns_a_second
from tests.support.postgres import INITDB, PostgresServer

WORKERS = 4
AGENT_SECONDS = 0.2
CONCURRENT_TURNS = 3  # 60 turns a second in all, which two cores can carry beside the servers


async def measure(rig: Rig) -> list[Row]:
    if not INITDB:
        raise Unmeasured("PostgreSQL is not installed")
    turns_each = CONCURRENT_TURNS * rig.pick(15, quick=5)
    async with AsyncExitStack() as stack:
        database = stack.enter_context(PostgresServer())
        server = await stack.enter_async_context(mattermost(rig, AGENT_SECONDS))
        runs = []
        for bot, workers in (("bot", WORKERS), ("other", 1)):
            tables = {
                "store": {"url": database.new_database()},
                "limits": {"concurrent_turns": CONCURRENT_TURNS},
            }
            for number in range(1, workers + 1):
                running = server.threadwise(f"worker-{number}-of-{workers}", bot, **tables)
                worker = await stack.enter_async_context(running)
            runs.append(partial(turns_a_second, worker.ask, [None] * turns_each * workers))
        several, one = map(median, await interleaved(runs, rig.pick(3, quick=1)))
    title = (
        f"PostgreSQL, {WORKERS} workers, {CONCURRENT_TURNS} turns each, "
        f"{1000 * AGENT_SECONDS:.0f} ms agent (floor: 1 worker)"
    )
    return [Row(title, "turns/s", several, one, Aim("ratio", ">=", 3.4))]
