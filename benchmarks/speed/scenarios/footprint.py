"""With one account on each platform: the time to start, and after some turns, memory and idle CPU."""

import asyncio
import time
from contextlib import AsyncExitStack
from functools import partial
from itertools import count
from statistics import median

from benchmarks.speed.platforms.mail import Mail, mail
from benchmarks.speed.platforms.matrix import Matrix, matrix
from benchmarks.speed.platforms.mattermost import Mattermost, mattermost
from benchmarks.speed.rig import Process, Rig
from benchmarks.speed.table import Aim, Row
from benchmarks.speed.timing import interleaved, talk

PLATFORMS = {"Mattermost": (mattermost, 50), "Matrix": (matrix, 20), "Email": (mail, 5)}
"""With the turns to take before memory is read."""

IDLE_SECONDS = 35  # a websocket's ping and the end of a sync come every 30 s


async def measure(rig: Rig) -> list[Row]:
    starts: list[Row] = []
    bots: dict[str, list[Process]] = {}
    async with AsyncExitStack() as stack:
        for title, (platform, turns) in PLATFORMS.items():
            server = await stack.enter_async_context(platform(rig))
            seconds = await _start_seconds(server, title.lower(), rig.pick(5, quick=1))
            starts.append(Row(f"{title}, start to ready", "s", *seconds, aim=Aim("value", "<", 1)))
            bots[title] = []
            for running in _contestants(server, title.lower()):
                contestant = await stack.enter_async_context(running)
                await talk(contestant, rig.pick(turns, quick=2), pause=0.01)
                bots[title].append(contestant.bot)
        idle = await _idle_percents(
            [bot for pair in bots.values() for bot in pair], rig.pick(IDLE_SECONDS, quick=3)
        )
        return [
            *starts,
            *(
                Row(
                    f"{title}, peak memory",
                    "MB",
                    *(bot.peak_megabytes() for bot in pair),
                    aim=Aim("value", "<", 80),
                )
                for title, pair in bots.items()
            ),
            *(
                Row(
                    f"{title}, idle, of a core",
                    "%",
                    *(idle[bot] for bot in pair),
                    aim=Aim("value", "<", 0.5),
                )
                for title, pair in bots.items()
            ),
        ]


def _contestants(server: Mattermost | Matrix | Mail, name: str) -> list:
    """Mail has no floor that is a process."""
    return [server.threadwise(name), *([] if isinstance(server, Mail) else [server.floor()])]


async def _start_seconds(server: Mattermost | Matrix | Mail, name: str, rounds: int) -> list[float]:
    """Of a first start, which has to create the state."""
    numbers = count()

    async def start(which: int) -> float:
        async with _contestants(server, f"{name}-start-{next(numbers)}")[which] as contestant:
            return contestant.bot.start_seconds

    runs = [partial(start, which) for which in range(len(_contestants(server, name)))]
    return [median(times) for times in await interleaved(runs, rounds)]


async def _idle_percents(bots: list[Process], seconds: float) -> dict[Process, float]:
    await asyncio.sleep(1)  # for the end of the last turn
    started, before = time.perf_counter(), {bot: bot.cpu_seconds() for bot in bots}
    await asyncio.sleep(seconds)
    elapsed = time.perf_counter() - started
    return {bot: 100 * (bot.cpu_seconds() - before[bot]) / elapsed for bot in bots}
