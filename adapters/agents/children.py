"""A child process with pipes, whose whole process group ends with it and with the gateway."""

import asyncio
import os
import signal
import sys
from asyncio.subprocess import DEVNULL, PIPE, SubprocessStreamProtocol
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from threadwise.adapters.agents import watcher
from threadwise.domain.inputs.settings import redacted
from threadwise.domain.inputs.text import one_line

MAX_LINE_BYTES = 64 * 2**20
_KEPT_STDERR_BYTES = 2**16
_SHOWN_STDERR_CHARACTERS = 400
_LAST_WORDS_SECONDS = 0.2


class _Pipes(SubprocessStreamProtocol):
    """`Process.wait` would also wait for the pipes, which a grandchild can hold open."""

    def __init__(self) -> None:
        super().__init__(MAX_LINE_BYTES, asyncio.get_running_loop())
        self.should_end = asyncio.Event()
        self.has_exited = asyncio.Event()
        self.has_said_all = asyncio.Event()
        self.stderr_tail = b""
        self._open_outputs = {1, 2}

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        if fd == 2 and isinstance(data, bytes):
            self.stderr_tail = (self.stderr_tail + data)[-_KEPT_STDERR_BYTES:]
        else:
            super().pipe_data_received(fd, data)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        super().pipe_connection_lost(fd, exc)
        self._open_outputs.discard(fd)
        if not self._open_outputs:
            self.has_said_all.set()

    def process_exited(self) -> None:
        super().process_exited()
        self.has_exited.set()
        self.should_end.set()


class Child:
    """Once it has exited and its group is gone, `stdout` comes to its end."""

    def __init__(
        self,
        transport: asyncio.SubprocessTransport,
        pipes: _Pipes,
        watching: asyncio.subprocess.Process,
        secrets: Collection[str],
    ) -> None:
        assert pipes.stdin
        assert pipes.stdout
        assert watching.stdin
        self.stdin = pipes.stdin
        self.stdout = pipes.stdout
        self.pid = transport.get_pid()
        self._transport = transport
        self._pipes = pipes
        self._secrets = secrets
        watching.stdin.write(b"%d" % self.pid)
        self._ending = asyncio.create_task(self._end_group(watching, watching.stdin))

    @classmethod
    async def start(
        cls,
        argv: Sequence[str],
        cwd: Path,
        env: Mapping[str, str],
        secrets: Collection[str],
        folders: Sequence[Path],
    ) -> "Child":
        """`folders` are removed if the gateway is killed while it runs."""
        # In sessions of their own, neither has the terminal, nor gets its Ctrl-C.
        watching = await asyncio.create_subprocess_exec(
            *(sys.executable, "-I", "-S", watcher.__file__, *map(str, folders)),
            stdin=PIPE,
            stdout=DEVNULL,
            stderr=DEVNULL,
            env={name: os.environ[name] for name in os.environ.keys() & {"LD_LIBRARY_PATH"}},
            start_new_session=True,
        )
        pipes = _Pipes()

        async def spawn() -> Child:
            try:
                transport, _ = await asyncio.get_running_loop().subprocess_exec(
                    lambda: pipes, *argv, cwd=cwd, env=env, start_new_session=True
                )
            except BaseException:
                watching.kill()
                await watching.wait()
                raise
            return cls(transport, pipes, watching, secrets)

        spawning = asyncio.create_task(spawn())
        try:
            # Cancelled halfway, asyncio would kill the child and leave the rest of its group.
            return await asyncio.shield(spawning)
        except asyncio.CancelledError:
            pipes.should_end.set()
            with suppress(OSError):
                await (await asyncio.shield(spawning)).wait()
            raise

    @property
    def returncode(self) -> int | None:
        """None while it runs; negative for a signal."""
        return self._transport.get_returncode()

    async def wait(self) -> int:
        """Until it has exited and the rest of its group is gone too."""
        await asyncio.shield(self._ending)
        assert self.returncode is not None
        return self.returncode

    async def end(self) -> None:
        """SIGTERM to the group, and a second later SIGKILL. That goes on if this is cancelled."""
        self._pipes.should_end.set()
        await self.wait()

    def obituary(self) -> str:
        """After `wait` or `end`: how it ended, and the end of its standard error."""
        code = self.returncode or 0
        how = f"exited with code {code}" if code >= 0 else f"was killed by signal {-code}"
        text = redacted(self._pipes.stderr_tail.decode(errors="replace"), self._secrets)
        tail = one_line(text.rstrip()[-_SHOWN_STDERR_CHARACTERS:], _SHOWN_STDERR_CHARACTERS)
        return f"{how}: {tail}" if tail else how

    async def _end_group(
        self, watching: asyncio.subprocess.Process, lifeline: asyncio.StreamWriter
    ) -> None:
        try:
            await self._pipes.should_end.wait()
            lifeline.write(watcher.GOODBYE)
        finally:
            lifeline.close()
        if await watching.wait() != 0:  # somebody killed the watcher
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, signal.SIGKILL)
        await self._pipes.has_exited.wait()
        with suppress(TimeoutError):  # a process that left the group may hold the pipes open
            await asyncio.wait_for(self._pipes.has_said_all.wait(), _LAST_WORDS_SECONDS)
        self._transport.close()
