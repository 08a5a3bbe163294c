"""`check` tells an agent of the configured kind from one of another, and from what is no agent."""

import asyncio
import json
import os
import socket
from contextlib import asynccontextmanager
from functools import partial

import pytest
import uvicorn
from aiohttp import web
from pydantic_ai import Agent
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from tests.setup.commands import web_server
from threadwise import HttpAgent
from threadwise.app.operations.check_function import check_function


@asynccontextmanager
async def under_uvicorn(*routes):
    server = uvicorn.Server(uvicorn.Config(Starlette(routes=routes), log_config=None, ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        serving = asyncio.create_task(server.serve([listener]))
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            await serving


async def test_an_ag_ui_server_is_told_from_an_http_agent_which_gets_no_turn():
    turns = []

    async def ours(request):
        turns.append(await request.body())
        return JSONResponse({"type": "text", "text": "hi"})

    schema = {"application/json": {"schema": {"$ref": "#/components/schemas/RunAgentInput"}}}
    described = {"paths": {"/described": {"post": {"requestBody": {"content": schema}}}}}
    async with under_uvicorn(
        Route("/described", ours, methods=["POST"]),
        Route("/ours", ours, methods=["POST"]),
        Route("/openapi.json", lambda _: JSONResponse(described)),
    ) as url:
        finding = await HttpAgent(url=f"{url}/described").check()
        assert (finding.status, finding.fix) == ("fault", 'set kind = "ag-ui"')
        assert (await HttpAgent(url=f"{url}/ours").check()).status == "ok"
    assert turns == []


@pytest.mark.parametrize(
    ("path", "kind"),
    [
        ("/v1/chat/completions", "openai"),
        ("/v1", "openai"),
        ("/rpc", "a2a"),
        ("/turn", None),
        ("/", None),
    ],
)
async def test_an_http_agent_may_share_its_server_with_other_kinds(path, kind):
    async def server(request):
        assert request.method != "POST"
        if request.path == "/v1/models":
            return web.json_response({"data": [{"id": "llama3"}]})
        if request.path == "/.well-known/agent-card.json":
            return web.json_response({"name": "Other", "url": f"{url}/rpc"})
        takes_posts = request.path in ("/v1/chat/completions", "/rpc", "/turn", "/")
        return web.Response(status=405 if takes_posts else 404)

    async with web_server(server) as url:
        finding = await HttpAgent(url=url + path).check()
    assert finding.status == ("fault" if kind else "ok")
    assert not kind or f'kind = "{kind}"' in finding.fix


async def answer(turn, greeting="Hello"):
    return greeting


class Bot:
    def __init__(self, settings=None):
        self.settings = settings

    async def __call__(self, turn):
        return "Hello"

    async def reply(self, turn):
        return "Hello"

    def hand_on(self, turn):
        return self.reply(turn)


def blocking(turn):
    return "Hello"


def with_an_inner_generator(turn):
    async def pieces():
        yield "Hello"

    return pieces()


bot = Bot()
TARGETS = {
    "ok": [answer, bot, bot.reply, partial(answer, greeting="Hi")],
    "warning": [
        lambda turn: answer(turn),
        lambda turn: bot.reply(turn),
        lambda turn: Bot().reply(turn),
        bot.hand_on,
        with_an_inner_generator,
    ],
    "fault": [Bot, dict, Agent("test"), Starlette(), os.getcwd, json.loads, print, max, blocking],
}


@pytest.mark.parametrize(
    ("status", "target"), [(status, each) for status, all_ in TARGETS.items() for each in all_]
)
def test_a_python_target(status, target):
    assert check_function(target).status == status
