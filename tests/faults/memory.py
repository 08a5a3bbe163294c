"""The memory of a child process, on Linux."""

import re
from pathlib import Path


def peak_bytes(child):
    status = Path(f"/proc/{child.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) << 10
