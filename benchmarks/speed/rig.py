"""Starting the processes of a scenario, and reading their counters."""

import asyncio
import json
import os
import re
import shlex
import signal
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import TypeVar

from attrs import frozen

from threadwise.domain.inputs.wire import Json

T = TypeVar("T")

PATIENCE_SECONDS = 60
THREADWISE = (sys.executable, "-m", "threadwise")


class Unmeasured(Exception):
    """A scenario could not run, or a bot did not do its job."""


@frozen
class Process:
    pid: int
    start_seconds: float
    announced: str
    """What it printed after "ready"."""

    def cpu_seconds(self) -> float:
        """Of all its threads, ended ones too, to the nanosecond."""
        return time.clock_gettime(~self.pid << 3 | 2)  # Linux's clock_getcpuclockid(pid)

    def peak_megabytes(self) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e6


@frozen
class Rig:
    directory: Path
    quick: bool
    attach: str | None

    @property
    def environment(self) -> dict[str, str]:
        """An installed package has its bytecode, so these processes keep theirs too."""
        cache = {"PYTHONPYCACHEPREFIX": str(self.directory.parent / "bytecode")}
        return {**os.environ, **cache, "PYTHONDONTWRITEBYTECODE": ""}

    def pick(self, full: T, *, quick: T) -> T:
        return quick if self.quick else full

    def program(self, name: str, *arguments: str):
        """One of programs/. It is run as a script, so it imports nothing of this package."""
        script = Path(__file__).with_name("programs") / f"{name}.py"
        return self._running(name, sys.executable, str(script), *arguments)

    @asynccontextmanager
    async def agent(self, seconds: float = 0) -> AsyncIterator[str]:
        """Yields its URL."""
        async with self.program("agent", str(seconds)) as agent:
            yield agent.announced

    @asynccontextmanager
    async def threadwise(self, name: str, agent_url: str, **tables: Json) -> AsyncIterator[Process]:
        """`threadwise run`, with defaults for all that `tables` leave out."""
        lines = []
        for title, table in {"agent": {"kind": "http", "url": agent_url}, **tables}.items():
            lines += [f"[{title}]", *(f"{key} = {json.dumps(v)}" for key, v in table.items())]
        config = self.directory / f"{name}.toml"
        config.write_text("\n".join(lines))
        async with (
            self._running(name, *THREADWISE, "run", "--config", str(config)) as bot,
            self.attached(name, bot.pid),
        ):
            yield bot

    def state_of(self, name: str) -> Path:
        return self.directory / f"{name}-state"

    @asynccontextmanager
    async def attached(self, name: str, pid: int) -> AsyncIterator[None]:
        """Run the command of --attach meanwhile."""
        if not self.attach:
            yield
            return
        command = self.attach.replace("{pid}", str(pid)).replace("{name}", name)
        tool = await asyncio.create_subprocess_exec(*shlex.split(command), stdout=sys.stderr)
        try:
            yield
        finally:
            await end(tool, signal.SIGINT)

    @asynccontextmanager
    async def _running(self, name: str, *command: str) -> AsyncIterator[Process]:
        log = self.directory / f"{name}.log"
        with log.open("ab") as errors:
            started = time.perf_counter()
            child = await asyncio.create_subprocess_exec(
                *command, stdout=asyncio.subprocess.PIPE, stderr=errors, env=self.environment
            )
        try:
            line = b""
            with suppress(TimeoutError):
                line = await asyncio.wait_for(child.stdout.readline(), PATIENCE_SECONDS)
            seconds = time.perf_counter() - started
            _, is_ready, announced = line.decode().partition("ready")
            if not is_ready:
                raise Unmeasured(f"{name} did not start: {log.read_text()[-2000:]}")
            yield Process(child.pid, seconds, announced.strip())
        finally:
            await end(child, signal.SIGTERM)


async def end(child: asyncio.subprocess.Process, request: signal.Signals) -> None:
    with suppress(ProcessLookupError):
        child.send_signal(request)
    try:
        await asyncio.wait_for(child.wait(), 20)
    except TimeoutError:
        child.kill()
        await child.wait()
