"""`threadwise explain --json` on a generated mbox, from the command's start to its end."""

import asyncio
import json
import resource
import time

from benchmarks.speed.archive import write_mbox
from benchmarks.speed.rig import THREADWISE, Rig, Unmeasured
from benchmarks.speed.table import Aim, Row

LINEAR = Aim("ratio", "<=", 1.2)  # a mail costs the same in both, but for caches and noise


async def measure(rig: Rig) -> list[Row]:
    few, many = rig.pick((10_000, 100_000), quick=(2_000, 10_000))
    await _explain(rig, 10)  # compiles the bytecode
    runs = {count: await _explain(rig, count) for count in (few, many)}
    cpu = {count: 1e6 * cpu_seconds / count for count, (_, cpu_seconds) in runs.items()}
    return [
        *(
            Row(
                f"explain, {count:,} mails",
                "mails/s",
                count / seconds,
                aim=Aim("value", ">=", 1500),
            )
            for count, (seconds, _) in runs.items()
        ),
        Row(
            f"explain, CPU a mail of {many:,} (floor: of {few:,})",
            "µs",
            cpu[many],
            cpu[few],
            LINEAR,
        ),
    ]


async def _explain(rig: Rig, count: int) -> tuple[float, float]:
    """Seconds on the clock, and of CPU."""
    mbox, result = rig.directory / f"{count}.mbox", rig.directory / f"{count}.ndjson"
    threads = write_mbox(mbox, count)
    with result.open("wb") as output:
        started, before = time.perf_counter(), _cpu_of_ended_children()
        child = await asyncio.create_subprocess_exec(
            *THREADWISE, "explain", "--json", mbox, stdout=output, env=rig.environment
        )
        async with rig.attached(f"explain-{count}", child.pid):
            status = await child.wait()
            spent = time.perf_counter() - started, _cpu_of_ended_children() - before
    with result.open() as lines:
        found = [row["thread"] for row in map(json.loads, lines) if row["verdict"] == "answer"]
    if (status, len(found), len(set(found))) != (0, count, threads):
        raise Unmeasured(
            f"explain exited with {status}, and would answer {len(found)} of {count} mails "
            f"in {len(set(found))} of {threads} threads"
        )
    return spent


def _cpu_of_ended_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
