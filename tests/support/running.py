"""A gateway in the test's own loop, or as the `threadwise run` process."""

import asyncio
import json
import sys
from contextlib import asynccontextmanager, suppress

from threadwise import Gateway


def serving(agent, *accounts, store, **options):
    return started(Gateway(agent=agent, accounts=accounts, store=store, **options))


@asynccontextmanager
async def started(gateway):
    task = asyncio.create_task(gateway.serve())
    ready = asyncio.create_task(gateway.ready())
    try:
        await asyncio.wait([task, ready], timeout=60, return_when=asyncio.FIRST_COMPLETED)
        assert ready.done()
        yield gateway
    finally:
        ready.cancel()
        gateway.stop()
        await task


def write_config(directory, agent_source, **tables):
    (directory / "bot.py").write_text(agent_source)
    tables = {"agent": {"kind": "python", "target": "bot:agent"}, **tables}
    lines = []
    for name, table in tables.items():
        lines += [f"[{name}]", *(f"{key} = {json.dumps(value)}" for key, value in table.items())]
    (directory / "threadwise.toml").write_text("\n".join(lines))


@asynccontextmanager
async def process(directory, *flags, ready=True):
    """Its log goes to `directory / "log"`."""
    with (directory / "log").open("ab") as log:
        child = await asyncio.create_subprocess_exec(
            sys.executable,
            "-m",
            "threadwise",
            "run",
            *flags,
            cwd=directory,
            stdout=asyncio.subprocess.PIPE,
            stderr=log,
        )
    try:
        if ready:
            line = await asyncio.wait_for(child.stdout.readline(), 60)
            assert b"threadwise ready" in line, (directory / "log").read_text()
        yield child
    finally:
        with suppress(ProcessLookupError):
            child.kill()
        await child.wait()
