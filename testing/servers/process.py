"""Running a server as a child process."""

import socket
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path

from threadwise.ports.transport import TransportError


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def launch(
    command: Sequence[str], *, port: int, log: Path, seconds: float = 120
) -> subprocess.Popen[bytes]:
    """Start `command`, and wait until it listens."""
    with log.open("ab") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, cwd=log.parent)
    deadline = time.monotonic() + seconds
    try:
        while process.poll() is None and time.monotonic() < deadline:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    return process
            time.sleep(0.05)
        raise TransportError(f"a server did not start: {log.read_text(errors='replace')[-2000:]}")
    except BaseException:
        end(process)
        raise


def end(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    try:
        process.wait(10)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
