"""One turn at a time: from the start of Ann's request until her sync has the answer."""

from benchmarks.speed.platforms.matrix import matrix
from benchmarks.speed.rig import Rig
from benchmarks.speed.table import Aim, Row
from benchmarks.speed.timing import race


async def measure(rig: Rig) -> list[Row]:
    async with (
        matrix(rig) as server,
        server.threadwise("synapse") as threadwise,
        server.floor() as floor,
    ):
        ours, least = await race(
            threadwise, floor, rounds=rig.pick(16, quick=3), turns=5, pause=0.06
        )
    aim = Aim("ratio", "<=", 1.15)
    return [
        Row("Synapse, message to answer", "ms", ours.milliseconds, least.milliseconds, aim),
        Row("Synapse, CPU a turn", "ms", ours.cpu_milliseconds, least.cpu_milliseconds),
    ]
