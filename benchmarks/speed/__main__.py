"""Measure threadwise beside the floor: the smallest bot that calls the same agent, storing nothing.

Bots, servers and the agent are separate processes on loopback. It needs Linux and the `test` extra.
The exit code is 1 if an aim is missed or a scenario could not be measured.
"""

import asyncio
import shutil
import sys
import tempfile
import time
from argparse import ArgumentParser, Namespace
from importlib import import_module
from pathlib import Path

from benchmarks.speed import machine
from benchmarks.speed.rig import Rig, Unmeasured
from benchmarks.speed.table import Row, markdown

SCENARIOS = (
    "mattermost",
    "burst",
    "synapse",
    "dovecot",
    "footprint",
    "routing",
    "imports",
    "store",
    "explain",
    "postgres",
    "distant",
    "crowd",
    "writes",
)


def parse_arguments() -> Namespace:
    parser = ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of: {', '.join(SCENARIOS)}")
    parser.add_argument("--quick", action="store_true", help="fewer rounds and smaller inputs")
    parser.add_argument(
        "--directory",
        type=Path,
        default=Path("/var/tmp"),  # /tmp is often in memory, where a commit costs nothing
        help="a folder on the disk to measure (default: %(default)s)",
    )
    parser.add_argument("--keep", action="store_true", help="leave the states and logs there")
    parser.add_argument(
        "--attach",
        metavar="COMMAND",
        help="run beside each threadwise process, and end with SIGINT, such as: "
        "'py-spy record --nonblocking -r 500 -o {name}.svg --pid {pid}'",
    )
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in SCENARIOS]:
        parser.error(f"no scenario {unknown[0]!r}; there are {', '.join(SCENARIOS)}")
    if not options.directory.is_dir():
        parser.error(f"{options.directory} is not a folder")
    if sys.platform != "linux":
        parser.error("the processes' counters are read as Linux gives them")
    return options


async def measure(options: Namespace, directory: Path) -> int:
    hardware = machine.describe(directory)
    rows: list[Row] = []
    failures = []
    for name in dict.fromkeys(options.names or SCENARIOS):
        rig, started = Rig(directory / name, options.quick, options.attach), time.monotonic()
        rig.directory.mkdir()
        try:
            rows += await import_module(f"benchmarks.speed.scenarios.{name}").measure(rig)
        except Unmeasured as error:
            failures.append(f"NOT MEASURED, {name}: {error}")
        print(f"{name}: {time.monotonic() - started:.0f} s", file=sys.stderr)
    print(markdown(rows), "", hardware, *failures, sep="\n")
    if options.quick or options.attach:
        print("With --quick or --attach, the figures are not fit to quote.")
    return 1 if failures or any(row.holds is False for row in rows) else 0


def main() -> int:
    options = parse_arguments()
    directory = Path(tempfile.mkdtemp(prefix="threadwise-speed-", dir=options.directory)).resolve()
    try:
        return asyncio.run(measure(options, directory))
    finally:
        if options.keep:
            print(f"states and logs: {directory}", file=sys.stderr)
        else:
            shutil.rmtree(directory)


if __name__ == "__main__":
    sys.exit(main())
