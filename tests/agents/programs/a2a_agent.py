"""The scripted agent on the A2A SDK, with its tasks in SQLite: PORT DIRECTORY OTHER_PORT.

It is served at / and, in other ways, below the paths in `routes`.
"""

import asyncio
import logging
import os
import sys
from pathlib import Path

import uvicorn
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import DatabaseTaskStore, TaskUpdater
from a2a.types import (
    AgentCapabilities,
    AgentCard,
    AgentInterface,
    ListTasksRequest,
    Message,
    Part,
    Role,
    Task,
    TaskState,
    TaskStatus,
)
from a2a.utils.errors import InvalidParamsError
from google.protobuf.json_format import ParseDict
from sqlalchemy.ext.asyncio import create_async_engine
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Mount, Route

PORT, DIRECTORY = int(sys.argv[1]), Path(sys.argv[2])
store = DatabaseTaskStore(create_async_engine(f"sqlite+aiosqlite:///{DIRECTORY}/tasks.db"))


def log(line):
    with (DIRECTORY / "log").open("a") as file:
        print(line, file=file)


class Run(TaskUpdater):
    """A method for each word."""

    def words(self, text):
        return self.new_agent_message([Part(text=text)])

    async def write(self, text, artifact_id="answer", **how):
        await self.add_artifact([Part(text=text)], artifact_id, **how)

    async def on_count(self, context):
        page = await store.list(ListTasksRequest(context_id=self.context_id), context.call_context)
        await self.write(f"turn {len({self.task_id, *(task.id for task in page.tasks)})}")

    async def on_stream(self, _):
        await self.write("one")
        await self.write(" two", append=True)
        await self.write(" three", append=True, last_chunk=True)

    async def on_tool(self, _):
        await self.start_work(self.words("Searching"))
        await self.write("found")

    async def on_file(self, _):
        await self.add_artifact([Part(raw=b"the ", filename="report.txt")], "file")
        await self.add_artifact([Part(raw=b"report", filename="report.txt")], "file", append=True)

    async def on_echo(self, context):
        parts = context.message.parts
        await self.write("\n".join(p.text or f"{p.filename} {p.raw.decode()}" for p in parts))

    async def on_deploy(self, _):
        await self.requires_input(self.words("Deploy?"))

    async def on_plan(self, _):
        await self.write("The plan.", "plan")
        await self.requires_input(self.words("Deploy?"))

    async def on_login(self, _):
        await self.requires_auth()

    async def on_hang(self, _):
        await self.write("work")
        await self.write("ing", append=True)
        await asyncio.Future()

    async def on_slow(self, _):
        await self.write("be")
        await self.write("gun", append=True)
        while not (DIRECTORY / self.task_id).exists():
            await asyncio.sleep(0.02)
            if (DIRECTORY / "go").exists():
                (DIRECTORY / "go").rename(DIRECTORY / self.task_id)
        await self.write(" and done", append=True)

    async def on_crash(self, _):
        await self.write("half")
        await asyncio.sleep(0.3)
        os._exit(1)

    async def on_replace(self, _):
        await self.write("A draft")
        await self.write("The answer")

    async def on_grow(self, _):
        for text in ("The", "The ans", "The answer"):
            await self.write(text)

    async def on_status(self, _):
        await self.complete(self.words("The answer"))

    async def on_progress(self, _):
        await self.start_work(self.words("The answer"))

    async def on_thrice(self, _):
        await self.start_work(self.words("The answer"))
        await self.write("The answer", last_chunk=True)
        await self.complete(self.words("The answer"))

    async def on_others(self, _):
        link = Part(url="https://files.example/a.pdf", filename="a.pdf")
        await self.add_artifact([link, ParseDict({"data": {"ok": True}}, Part())])

    async def on_fail(self, _):
        await self.failed(self.words("out of order"))

    async def on_reject(self, _):
        await self.reject(self.words("not for me"))


class Script(AgentExecutor):
    async def execute(self, context, event_queue):
        message, run = context.message, Run(event_queue, context.task_id, context.context_id)
        word = [part.text for part in message.parts if part.text][-1].split()[-1]
        log(f"ran {word}")
        if word == "message":
            parts = [Part(text="The answer")]
            reply = Message(
                message_id="r", role=Role.ROLE_AGENT, context_id=run.context_id, parts=parts
            )
            await event_queue.enqueue_event(reply)
            return
        if context.current_task:
            await run.start_work()
            if is_approved := context.get_user_input() == "yes":
                log("deployed")
            await run.write("deployed" if is_approved else "not deployed")
        else:
            await asyncio.sleep(0.3 * (word == "late"))
            status = TaskStatus(state=TaskState.TASK_STATE_SUBMITTED)
            task = Task(id=run.task_id, context_id=run.context_id, status=status, history=[message])
            await event_queue.enqueue_event(task)
            await getattr(run, f"on_{word.replace('late', 'hang')}", run.on_echo)(context)
        if context.current_task is None and word in ("deploy", "plan", "login"):
            return
        if word not in ("status", "thrice", "fail", "reject"):
            await run.complete()

    async def cancel(self, context, event_queue):
        log("cancelled")
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


class OwnContexts(DefaultRequestHandler):
    """It refuses a context that it did not give."""

    async def on_message_send_stream(self, params, context):
        if wanted := params.message.context_id:
            page = await store.list(ListTasksRequest(context_id=wanted), context)
            if not page.tasks:
                raise InvalidParamsError("no such context")
        async for event in super().on_message_send_stream(params, context):
            yield event


def served(path, *, streams=True, binding="JSONRPC", origin=f"http://127.0.0.1:{PORT}", kind=None):
    interface = AgentInterface(
        url=f"{origin}{path}/rpc", protocol_binding=binding, protocol_version="1.0"
    )
    card = AgentCard(
        name="Scripted",
        supported_interfaces=[interface],
        capabilities=AgentCapabilities(streaming=streams),
    )
    handler = (kind or DefaultRequestHandler)(Script(), store, card)
    if binding == "JSONRPC":
        return [*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/rpc")]
    return [*create_agent_card_routes(card), *create_rest_routes(handler, path_prefix="/rpc")]


def served_as_0_3(path, *, streams):
    card = {
        "name": "Scripted",
        "url": f"http://127.0.0.1:{PORT}{path}/",
        "protocolVersion": "0.3.0",
        "capabilities": {"streaming": streams},
    }
    handler = DefaultRequestHandler(
        Script(), store, AgentCard(capabilities=AgentCapabilities(streaming=streams))
    )
    [both] = create_jsonrpc_routes(handler, "/", enable_v0_3_compat=True)

    async def only_0_3(request):
        if "/" in (call := await request.json())["method"]:
            return await both.endpoint(request)
        error = {"code": -32601, "message": "Method not found"}
        return JSONResponse({"jsonrpc": "2.0", "id": call["id"], "error": error})

    return [
        Route("/.well-known/agent-card.json", lambda _: JSONResponse(card)),
        Route("/", only_0_3, methods=["POST"]),
    ]


def locked(routes):
    app = Starlette(routes=routes)

    async def guard(scope, receive, send):
        is_let_in = (b"authorization", b"Bearer hunter2") in scope["headers"]
        is_let_in |= scope["query_string"] == b"key=hunter2hunter2" or scope["method"] == "GET"
        await (app if is_let_in else JSONResponse({}, 401))(scope, receive, send)

    return guard


routes = [
    Mount("/polled", routes=served("/polled", streams=False)),
    Mount("/rest", routes=served("/rest", binding="HTTP+JSON")),
    Mount("/0.3", routes=served_as_0_3("/0.3", streams=True)),
    Mount("/0.3-polled", routes=served_as_0_3("/0.3-polled", streams=False)),
    Mount("/own-contexts", routes=served("/own-contexts", kind=OwnContexts)),
    # As behind a proxy: its card has neither the public host nor the prefix.
    Mount("/locked", locked(served("", origin=f"http://127.0.0.1:{sys.argv[-1]}"))),
    *served(""),
]
logging.disable(logging.WARNING)
uvicorn.run(Starlette(routes=routes), host="127.0.0.1", port=PORT, log_level="error")
