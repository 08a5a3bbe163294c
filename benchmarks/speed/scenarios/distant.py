"""PostgreSQL 10 ms away and an instant agent. Each gateway has one account, and one conversation
in which the next question follows each answer at once."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import AsyncExitStack
from functools import partial
from statistics import median

from benchmarks.speed.platforms.mattermost import mattermost
from benchmarks.speed.rig import Rig, Unmeasured
from benchmarks.speed.table import Aim, Row
from benchmarks.speed.timing import Contestant, interleaved, talk
from tests.support.postgres import INITDB, PostgresServer

BOTS = ("one", "two", "three", "four")
ROUND_TRIP_SECONDS = 0.01


async def measure(rig: Rig) -> list[Row]:
    if not INITDB:
        raise Unmeasured("PostgreSQL is not installed")
    async with AsyncExitStack() as stack:
        database = stack.enter_context(PostgresServer())
        distance = rig.program("distance", str(database.port), str(ROUND_TRIP_SECONDS))
        port = (await stack.enter_async_context(distance)).announced
        store = {"url": database.new_database().replace(f":{database.port}/", f":{port}/")}
        server = await stack.enter_async_context(mattermost(rig, bots=BOTS))
        gateways = [
            await stack.enter_async_context(server.threadwise(bot, bot, store=store))
            for bot in BOTS
        ]
        runs = [partial(_turns_a_second, some) for some in (gateways, gateways[:1])]
        four, one = map(median, await interleaved(runs, rig.pick(5, quick=1)))
    title = f"PostgreSQL {1000 * ROUND_TRIP_SECONDS:.0f} ms away"
    return [
        Row(f"{title}, 4 gateways (floor: 1)", "turns/s", four, one, Aim("ratio", ">=", 3.2)),
        Row(
            f"{title}, a turn",
            "round trips",
            1 / one / ROUND_TRIP_SECONDS,
            aim=Aim("value", "<=", 15),
        ),
    ]


async def _turns_a_second(gateways: Sequence[Contestant], turns: int = 20) -> float:
    started = time.perf_counter()
    await asyncio.gather(*(talk(gateway, turns, pause=0) for gateway in gateways))
    return len(gateways) * turns / (time.perf_counter() - started)
