"""A small agent on release 0.3 of the A2A SDK, which needs an environment of its own: PORT."""

import asyncio
import sys
from collections import Counter

import uvicorn
from a2a.server.agent_execution import AgentExecutor
from a2a.server.apps import A2AStarletteApplication
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, Part, TextPart
from a2a.utils import new_task

PORT, STREAMS = int(sys.argv[1]), sys.argv[2] == "streams"
turns = Counter()


def parts(text):
    return [Part(TextPart(text=text))]


class Script(AgentExecutor):
    async def execute(self, context, event_queue):
        text, run = (
            context.get_user_input(),
            TaskUpdater(event_queue, context.task_id, context.context_id),
        )
        turns[context.context_id] += 1
        if not context.current_task:
            await event_queue.enqueue_event(new_task(context.message))
        match text.split()[-1]:
            case "deploy":
                await run.requires_input(run.new_agent_message(parts("Deploy?")), final=True)
                return
            case "hang":
                await run.add_artifact(parts("working"), "answer")
                while True:
                    await asyncio.sleep(0.2)
                    await run.add_artifact(parts("."), "answer", append=True)
            case "count":
                await run.add_artifact(parts("turn "), "answer")
                await run.add_artifact(parts(str(turns[context.context_id])), "answer", append=True)
            case "cancellations":
                await run.add_artifact(parts(str(turns["cancelled"])))
            case _:
                await run.add_artifact(parts("deployed" if text == "yes" else text))
        await run.complete()

    async def cancel(self, context, event_queue):
        turns["cancelled"] += 1
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


card = AgentCard(
    name="Old",
    description="",
    version="1",
    url=f"http://127.0.0.1:{PORT}/",
    capabilities=AgentCapabilities(streaming=STREAMS),
    default_input_modes=["text"],
    default_output_modes=["text"],
    skills=[],
)
app = A2AStarletteApplication(card, DefaultRequestHandler(Script(), InMemoryTaskStore())).build()
uvicorn.run(app, host="127.0.0.1", port=PORT, log_level="error")
