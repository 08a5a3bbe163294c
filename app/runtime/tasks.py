"""Tasks that last as long as a block."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from typing import Any


@asynccontextmanager
async def background_tasks(*coroutines: Coroutine[Any, Any, None]) -> AsyncIterator[None]:
    """Run them until the block ends. If one fails, the block is cancelled and raises its error."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(coroutine) for coroutine in coroutines]
            yield
            # Again if need be: before Python 3.12, wait_for can swallow a cancellation.
            while tasks := [task for task in tasks if task.cancel()]:
                await asyncio.wait(tasks, timeout=1)
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from failures.exceptions[0].__cause__
