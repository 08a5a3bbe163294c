"""The connections to agents behind HTTP."""

import asyncio
from contextlib import suppress

from aiohttp import web

from tests.agents.test_command import turn_of
from tests.setup.commands import web_server
from threadwise import A2aAgent, AgUiAgent, HttpAgent
from threadwise.ports.agent import AgentError


async def test_an_idle_connection_is_given_up_before_a_server_would_close_it():
    """An approval that met the closing would end as unknown. Gunicorn waits for 2 s."""

    async def is_reused(kind):
        connections = set()

        async def server(request):
            connections.add(request.transport)
            await request.read()
            return web.Response(status=500, text="no")

        async with web_server(server) as url, kind(url=url) as agent:
            for pause in (1.5, 0):
                with suppress(AgentError):
                    await anext(agent(turn_of()))
                await asyncio.sleep(pause)
        return len(connections) != 2

    assert await asyncio.gather(*map(is_reused, [HttpAgent, AgUiAgent, A2aAgent])) == [False] * 3
