"""A script that ends a process group, whose id it reads, once its standard input closes.

The gateway holds the other end, so that happens even when the gateway is killed. One runs beside
each child, so it imports next to nothing.
"""

import os
import signal
import sys
import time

GRACE_SECONDS = 1.0


def end_group(group: int) -> None:
    deadline = time.monotonic() + GRACE_SECONDS
    try:
        os.killpg(group, signal.SIGTERM)
        while time.monotonic() < deadline:
            time.sleep(0.01)
            os.killpg(group, 0)
        os.killpg(group, signal.SIGKILL)
    except ProcessLookupError:
        return


if __name__ == "__main__" and (written := sys.stdin.buffer.read()):
    end_group(int(written))
