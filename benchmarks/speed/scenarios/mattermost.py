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
        alone, least_alone = await race(
            threadwise, floor, rounds=rig.pick(3, quick=1), turns=5, pause=0.7
        )
    title = "Mattermost stand-in"
    return [
        Row(
            f"{title}, message to answer",
            "ms",
            ours.milliseconds,
            least.milliseconds,
            Aim("ratio", "<=", 2),
        ),
        Row(
            f"{title}, CPU a turn",
            "ms",
            ours.cpu_milliseconds,
            least.cpu_milliseconds,
            Aim("ratio", "<=", 3),
        ),
        Row(
            f"{title}, message to answer, 0.7 s apart",
            "ms",
            alone.milliseconds,
            least_alone.milliseconds,
        ),
        Row(
            f"{title}, CPU a turn, 0.7 s apart",
            "ms",
            alone.cpu_milliseconds,
            least_alone.cpu_milliseconds,
        ),
    ]
