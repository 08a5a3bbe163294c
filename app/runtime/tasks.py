"""Tasks that last as long as a block."""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection, Coroutine
from contextlib import asynccontextmanager
from typing import Any

Start = Callable[[Coroutine[Any, Any, None]], asyncio.Task[None]]


@asynccontextmanager
async def background_tasks(*coroutines: Coroutine[Any, Any, None]) -> AsyncIterator[Start]:
    """Run them until the block ends. If one fails, the block is cancelled and raises its error.

    What it gives starts another.
    """
    tasks: list[asyncio.Task[None]] = []

    def start(coroutine: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        tasks.append(group.create_task(coroutine))
        return tasks[-1]

    try:
        async with asyncio.TaskGroup() as group:
            tasks += map(group.create_task, coroutines)
            yield start
            await cancel(tasks)
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from failures.exceptions[0].__cause__


async def cancel(tasks: Collection[asyncio.Task[None]]) -> None:
    # Again if need be: before Python 3.12, wait_for can swallow a cancellation.
    while pending := [task for task in tasks if task.cancel()]:
        await asyncio.wait(pending, timeout=1)
