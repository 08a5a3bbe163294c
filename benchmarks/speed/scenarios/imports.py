"""What a bot of one's own waits for `threadwise.domain`: its import, and the first verdict.

The package loads a platform's rules, and attrs, when they are first used.
"""

from functools import partial
from statistics import median

from benchmarks.speed.rig import Rig
from benchmarks.speed.table import Aim, Row
from benchmarks.speed.timing import interleaved


async def measure(rig: Rig) -> list[Row]:
    bare = [await _milliseconds(rig, "none") for _ in range(rig.pick(15, quick=3))]
    rows = [Row("import threadwise.domain", "ms", median(bare), aim=Aim("value", "<", 50))]
    for platform in ("Mattermost", "Matrix", "Email"):
        ours = partial(_milliseconds, rig, platform.lower())
        times = await interleaved([ours, partial(ours, "floor")], rig.pick(15, quick=3))
        title = f"{platform}, import to the first route (floor: attrs and parsing)"
        rows.append(Row(title, "ms", *map(median, times)))
    return rows


async def _milliseconds(rig: Rig, *arguments: str) -> float:
    async with rig.program("first_route", *arguments) as interpreter:
        return 1000 * float(interpreter.announced)
