"""One turn at a time: from the start of Ann's request until her websocket has the answer."""

from benchmarks.speed.platforms.mattermost import mattermost
from benchmarks.speed.rig import Rig
from benchmarks.speed.table import Aim, Row
from benchmarks.speed.timing import race


async def measure(rig: Rig) -> list[Row]:
    async with (
        mattermost(rig) as server,
        server.threadwise("mattermost") as threadwise,
        server.floor() as floor,
    ):
        ours, least = await race(
            threadwise, floor, rounds=rig.pick(15, quick=3), turns=20, pause=0.015
        )
    title, aim = "Mattermost stand-in", Aim("ratio", "<=", 3)
    return [
        Row(f"{title}, message to answer", "ms", ours.milliseconds, least.milliseconds, aim),
        Row(f"{title}, CPU a turn", "ms", ours.cpu_milliseconds, least.cpu_milliseconds, aim),
    ]
