"""`threadwise run`, as a process that the demo can kill."""

import asyncio
import signal
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from threadwise.ports.transport import TransportError


class GatewayProcess:
    def __init__(self, config: Path) -> None:
        self._config = config
        self._process: asyncio.subprocess.Process | None = None
        self.log = config.with_suffix(".log")

    async def start(self) -> None:
        with self.log.open("ab") as errors:
            self._process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-m", "threadwise", "run", "--config", self._config),
                stdout=asyncio.subprocess.PIPE,
                stderr=errors,
            )
        assert self._process.stdout
        if b"ready" not in await asyncio.wait_for(self._process.stdout.readline(), 60):
            raise TransportError("the gateway did not start")

    async def stop(self) -> None:
        if self._process:
            with suppress(ProcessLookupError):
                self._process.terminate()
            await self._process.wait()

    @asynccontextmanager
    async def killed(self) -> AsyncIterator[str]:
        """It is dead inside the block, which is told how it ended."""
        assert self._process
        self._process.kill()
        cause = signal.Signals(-await self._process.wait())
        yield f"process {self._process.pid} ended by {cause.name}"
        await self.start()


@asynccontextmanager
async def running_gateway(config: Path) -> AsyncIterator[GatewayProcess]:
    gateway = GatewayProcess(config)
    try:
        await gateway.start()
        yield gateway
    except Exception:
        print(gateway.log.read_text(), file=sys.stderr)
        raise
    finally:
        await gateway.stop()
