"""An example as a process of its own."""

import asyncio
import os
import sys
from contextlib import asynccontextmanager, suppress
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"


@asynccontextmanager
async def example(name, *, ready=True, **environment):
    """What it writes to standard error shows in pytest's report."""
    child = await asyncio.create_subprocess_exec(
        sys.executable,
        EXAMPLES / name,
        env=os.environ | {key: str(value) for key, value in environment.items()},
        stdout=asyncio.subprocess.PIPE,
    )
    try:
        if ready:
            assert await asyncio.wait_for(child.stdout.readline(), 60) == b"ready\n"
        yield child
    finally:
        with suppress(ProcessLookupError):
            child.kill()
        await child.wait()
