"""A script that ends a process group, whose id it reads, once its standard input closes.

The gateway holds the other end, so that happens even when the gateway is killed. In that case it
also removes the folders in its arguments. One runs beside each child, so it imports next to nothing.
"""

import os
import signal
import sys
import time

GRACE_SECONDS = 1.0
GOODBYE = b"."


def end_group(group: int) -> None:
    deadline = time.monotonic() + GRACE_SECONDS
    try:
        os.killpg(group, signal.SIGTERM)
        while time.monotonic() < deadline:
            time.sleep(0.01)
            os.killpg(group, 0)
        os.killpg(group, signal.SIGKILL)
    except (ProcessLookupError, PermissionError):  # none is left that we may signal
        return


def watch(folders: list[str]) -> None:
    group, has_said_goodbye, _ = sys.stdin.buffer.read().partition(GOODBYE)
    if group:
        end_group(int(group))
    if not has_said_goodbye:
        import shutil

        for folder in folders:
            shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    watch(sys.argv[1:])
