"""A file costs its own size once."""

import asyncio
import os
import tracemalloc
from base64 import b64encode
from contextlib import asynccontextmanager, contextmanager

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from attrs import evolve

from tests.adapters.test_agents import TURN, delta, endpoint
from threadwise import File, HttpAgent, OpenAIAgent
from threadwise.adapters.http import new_session, read_up_to

SIZE = 25_000_000


@contextmanager
def allocating_less_than(limit):
    tracemalloc.start()
    try:
        yield
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < limit


@asynccontextmanager
async def serving(handle):
    application = web.Application()
    application.router.add_route("*", "/{path:.*}", handle)
    async with TestServer(application) as server:
        yield str(server.make_url("/"))


def turn_with(*files):
    return evolve(TURN, message=evolve(TURN.message, files=files))


@pytest.mark.parametrize(
    ("kind", "media_type"), [("http", "a/b"), ("openai", "image/png"), ("openai", "text/plain")]
)
async def test_a_file_goes_to_the_agent_without_a_copy(kind, media_type):
    async def handle(request):
        size = sum([len(chunk) async for chunk in request.content.iter_any()])
        assert (request.content_length, request.content_type) == (size, "application/json")
        reply = (
            b'{"type": "text", "text": "hi"}' if kind == "http" else delta("hi") + b"data: [DONE]"
        )
        return web.Response(body=reply)

    turn = turn_with(File("a", b"a" * SIZE, media_type))
    async with serving(handle) as url:
        agent = HttpAgent(url=url) if kind == "http" else OpenAIAgent(base_url=url, model="m")
        async with agent, asyncio.timeout(60):
            with allocating_less_than(SIZE / 5):
                assert [output async for output in agent(turn)] == ["hi"]


async def test_files_of_any_size_arrive_whole():
    contents = [os.urandom(size) for size in (0, 1, 2, 3 * 2**16, 3 * 2**16 + 1)]
    async with endpoint() as (url, requests), HttpAgent(url=url) as agent:
        assert not [_ async for _ in agent(turn_with(*(File('é"', data) for data in contents)))]
    assert [(file["name"], file["data"]) for file in requests[0][2]["message"]["files"]] == [
        ('é"', b64encode(data).decode()) for data in contents
    ]


async def test_a_download_is_held_once():
    async def handle(request):
        response = web.StreamResponse()
        await response.prepare(request)
        for _ in range(SIZE // 50_000):
            await response.write(bytes(50_000))
        return response

    async with serving(handle) as url, new_session() as session, session.get(url) as response:
        with allocating_less_than(SIZE * 1.3):
            body = await read_up_to(response, SIZE)
    assert (type(body), len(body)) == (bytes, SIZE)
