"""What the figures were measured on."""

import os
import platform
import re
import sqlite3
import time
from pathlib import Path
from statistics import median


def describe(directory: Path) -> str:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    gigabytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"{models[0] if models else platform.machine()}, {len(os.sched_getaffinity(0))} cores, "
        f"{gigabytes:.0f} GiB, Linux {platform.release()}, Python {platform.python_version()}, "
        f"SQLite {sqlite3.sqlite_version}\n"
        f"A 4 KiB write with fsync takes {_fsync_milliseconds(directory, appending=False):.2f} ms "
        f"in place and {_fsync_milliseconds(directory, appending=True):.2f} ms at a file's end. "
        f"Load average before the run: {os.getloadavg()[0]:.2f}"
    )


def _fsync_milliseconds(directory: Path, *, appending: bool) -> float:
    """SQLite's log grows at first, and is overwritten once it has been checkpointed."""
    path, times = directory / "fsync", []
    with path.open("wb", buffering=0) as file:
        for number in range(100):
            started = time.perf_counter()
            os.pwrite(file.fileno(), os.urandom(4096), 4096 * number * appending)
            os.fdatasync(file)
            times.append(time.perf_counter() - started)
    path.unlink()
    return 1000 * median(times)
