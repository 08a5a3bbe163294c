"""Many posts at once, in threads that the bot is in: from the first post to the last answer."""

import asyncio
from functools import partial
from statistics import median

from benchmarks.speed.platforms.mattermost import mattermost
from benchmarks.speed.rig import Rig
from benchmarks.speed.table import Aim, Row
from benchmarks.speed.timing import Contestant, interleaved, turns_a_second

POSTS, THREADS = 300, 50


async def measure(rig: Rig) -> list[Row]:
    async with (
        mattermost(rig) as server,
        server.threadwise("burst") as threadwise,
        server.floor() as floor,
    ):
        runs = [partial(_burst, threadwise), partial(_burst, floor)]
        ours, least = await interleaved(runs, rig.pick(7, quick=1))
        memory = [contestant.bot.peak_megabytes() for contestant in (threadwise, floor)]
    rates, cpu = ([median(r[n] for r in rounds) for rounds in (ours, least)] for n in (0, 1))
    title = f"{POSTS} posts over {THREADS} threads"
    return [
        Row(f"{title}, each answered once", "turns/s", *rates, Aim("ratio", ">=", 0.45)),
        Row(f"{title}, CPU a turn", "ms", *cpu),
        Row(f"{title}, peak memory", "MB", *memory, Aim("value", "<", 80)),
    ]


async def _burst(contestant: Contestant) -> tuple[float, float]:
    """Turns a second, and milliseconds of CPU a turn."""
    openings = await asyncio.gather(*(contestant.ask(None) for _ in range(THREADS)))
    await asyncio.sleep(0.2)
    roots = [opening.question for opening in openings] * (POSTS // THREADS)
    before = contestant.bot.cpu_seconds()
    rate = await turns_a_second(contestant.ask, roots)
    return rate, 1000 * (contestant.bot.cpu_seconds() - before) / POSTS
