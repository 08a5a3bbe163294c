"""`python -m ... PORT DIRECTORY`: pydantic-ai's AG-UI adapter, with a model that follows the script."""

import asyncio
import os
import sys
from pathlib import Path

import uvicorn
from pydantic_ai import Agent, BinaryContent, DeferredToolRequests, ToolReturnPart, UserPromptPart
from pydantic_ai.models.function import DeltaToolCall, FunctionModel
from pydantic_ai.ui.ag_ui import AGUIAdapter
from starlette.applications import Starlette
from starlette.routing import Route

TOOLS = {"tool": ["Searching"], "file": ["Writing"], "deploy": ["Deploy"], "both": ["Deploy"] * 2}


def log(line):
    with Path(sys.argv[2], "log").open("a") as file:
        print(line, file=file)


async def model(messages, _):
    parts = [part for message in messages for part in message.parts]
    prompts = [part.content for part in parts if isinstance(part, UserPromptPart)]
    if isinstance(last := messages[-1].parts[-1], ToolReturnPart):
        was_deployed = any(part.content == "done" for part in messages[-1].parts)
        deploy = "deployed" if was_deployed else "not deployed"
        yield {"Searching": "found", "Writing": "here", "Deploy": deploy}[last.tool_name]
        return
    match word := prompts[-1][-1].split()[-1]:
        case "count":
            yield f"turn {len(prompts)}"
        case "stream":
            for piece in ("one", " two", " three"):
                yield piece
        case "echo":
            yield "\n".join(p if isinstance(p, str) else p.data.decode() for p in prompts[-1])
        case "results":
            yield "; ".join(part.content for part in parts if isinstance(part, ToolReturnPart))
        case "hang":
            yield "working"
            try:
                await asyncio.Future()
            finally:
                log("cancelled")
        case "crash":
            yield "working"
            await asyncio.sleep(0.1)
            os._exit(1)
        case _ if word in TOOLS:
            yield {at: DeltaToolCall(name, "{}") for at, name in enumerate(TOOLS[word])}
        case _:
            yield "pardon?"


agent = Agent(FunctionModel(stream_function=model), output_type=[str, DeferredToolRequests])


@agent.tool_plain(name="Searching")
def search():
    return "a page"


@agent.tool_plain(name="Writing")
def write():
    return BinaryContent(b"the report", media_type="text/plain", identifier="report.txt")


@agent.tool_plain(name="Deploy", requires_approval=True)
def deploy():
    log("deployed")
    return "done"


async def run(request):
    return await AGUIAdapter.dispatch_request(request, agent=agent)


site = Starlette(routes=[Route("/", run, methods=["POST"])])
uvicorn.run(site, host="127.0.0.1", port=int(sys.argv[1]), log_level="warning")
