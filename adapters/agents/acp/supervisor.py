"""Keeps one process of the agent running."""

import asyncio
from importlib import import_module
from typing import TYPE_CHECKING

from threadwise.adapters.agents.processes import Program

if TYPE_CHECKING:
    from threadwise.adapters.agents.acp.connection import Connection


class Supervisor:
    """Starts at once, without being waited for.

    A process that has had a prompt is replaced as soon as it ends. Any other is replaced when a
    turn asks, so one that always crashes is started no more often than turns are tried.
    """

    def __init__(self, program: Program) -> None:
        self._program = program
        self._tasks: set[asyncio.Task[None]] = set()
        self._is_closed = False
        self._start()

    async def connection(self) -> "Connection":
        """Raises AgentAway or AgentRefused if the program does not come up."""
        ready = self._ready
        if ready.done() and (ready.exception() or ready.result().has_ended):
            self._start()
        return await asyncio.shield(self._ready)

    async def close(self) -> None:
        self._is_closed = True
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _start(self) -> None:
        self._ready: asyncio.Future[Connection] = asyncio.Future()
        task = asyncio.create_task(self._run(self._ready))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _run(self, ready: "asyncio.Future[Connection]") -> None:
        try:
            # The SDK takes a second or two to import, for which the gateway must not stand still.
            module = await asyncio.to_thread(import_module, f"{__package__}.connection")
            async with module.connected(self._program) as connection:
                ready.set_result(connection)
                await connection.wait()
        except Exception as error:
            if ready.done():
                raise
            ready.set_exception(error)
            ready.exception()  # no turn may be waiting, and the next one tries for itself
        else:
            if connection.was_prompted and ready is self._ready and not self._is_closed:
                self._start()
        finally:
            ready.cancel()
