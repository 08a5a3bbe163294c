"""Looking up, watching and cancelling tasks."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

from a2a.client import Client
from a2a.types import CancelTaskRequest, GetTaskRequest, ListTasksRequest, Task
from a2a.utils.errors import A2AError, TaskNotFoundError

from threadwise.adapters.agents.a2a.messages import Place
from threadwise.adapters.agents.a2a.reading import FAILED, PAUSED

_FIRST_POLL_SECONDS = 0.05
_LAST_POLL_SECONDS = 1
_LISTED = 10
_POLLED_MESSAGES = 1  # the history has the person's files in it


async def look_up(client: Client, task_id: str, *, messages: int | None = None) -> Task | None:
    """With so many of its last `messages`, or all."""
    with suppress(TaskNotFoundError):
        return await client.get_task(GetTaskRequest(id=task_id, history_length=messages))
    return None


async def may_follow(client: Client, place: Place) -> bool:
    """Whether a new task may start in that context.

    An agent that has lost the task would silently start from nothing there. One whose task is
    paused may take any message in the context for the answer, whoever wrote it.
    """
    with suppress(A2AError):
        task = await look_up(client, place.task_id, messages=_POLLED_MESSAGES)
        return task is not None and task.status.state not in PAUSED
    return not place.has_asked


async def find(client: Client, context_id: str, message_id: str) -> str:
    """The id of a task that has the message and has not failed. 0.3 cannot list tasks."""
    with suppress(A2AError, NotImplementedError):
        page = await client.list_tasks(ListTasksRequest(context_id=context_id, page_size=_LISTED))
        for task in page.tasks:
            if has_message(task, message_id) and task.status.state not in FAILED:
                return str(task.id)
    return ""


def has_message(task: Task, message_id: str) -> bool:
    return any(message.message_id == message_id for message in task.history)


async def watch(client: Client, task_id: str) -> AsyncGenerator[Task]:
    """The task, again and again. Unlike a subscription it works on every server and in any state."""
    pause = _FIRST_POLL_SECONDS
    while True:
        yield await client.get_task(GetTaskRequest(id=task_id, history_length=_POLLED_MESSAGES))
        await asyncio.sleep(pause)
        pause = min(pause * 1.5, _LAST_POLL_SECONDS)


async def moves_on(client: Client, task: Task, seconds: float) -> bool:
    """A task whose server was killed is "working" for ever. Only its silence tells."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds), aclosing(watch(client, task.id)) as snapshots:
            async for now in snapshots:
                if (now.status, now.artifacts) != (task.status, task.artifacts):
                    return True
    return False


async def cancel(client: Client, task_id: str) -> None:
    with suppress(A2AError):  # it has ended, is lost, or cannot be cancelled
        await client.cancel_task(CancelTaskRequest(id=task_id))
