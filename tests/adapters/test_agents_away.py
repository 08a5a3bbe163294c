"""Which failures of an endpoint are waited out, tried again, or final."""

import asyncio
import socket
import ssl
from contextlib import asynccontextmanager

import pytest
import trustme
from aiohttp import web
from aiohttp.test_utils import TestServer

from tests.adapters.test_agents import TURN, delta, outputs
from threadwise import HttpAgent, OpenAIAgent
from threadwise.adapters.agents import endpoint
from threadwise.ports.agent import AgentAway, AgentError, AgentRefused


@pytest.fixture(params=["http", "openai"])
def agent_at(request):
    if request.param == "http":
        return lambda url: HttpAgent(url=url)
    return lambda url: OpenAIAgent(base_url=url, model="m")


@asynccontextmanager
async def answering(*replies, **options):
    """Each reply is a status with a body and headers. 200 says "hi", and None hangs up."""
    replies = list(replies)

    async def handle(request):
        await request.read()
        reply = replies.pop(0)
        if reply is None:
            request.transport.close()
            return web.Response()
        if reply != 200:
            return web.Response(status=reply[0], text=reply[1], headers=dict(reply[2:]))
        if request.path.endswith("/completions"):
            return web.Response(body=delta("hi") + b"data: [DONE]")
        return web.Response(text='{"type": "text", "text": "hi"}')

    application = web.Application()
    application.router.add_post("/{path:.*}", handle)
    server = TestServer(application)
    await server.start_server(**options)
    try:
        yield str(server.make_url("/v1"))
    finally:
        await server.close()


async def failure_of(agent):
    with pytest.raises(AgentError) as caught:
        await outputs(agent)
    return caught.value


@pytest.mark.parametrize(
    ("kind", "statuses"),
    [
        (AgentAway, [429, 502, 503, 504]),
        (AgentRefused, [301, 400, 401, 403, 405, 415, 422, 501]),
        (AgentError, [404, 408, 409, 425, 500]),
    ],
)
async def test_what_a_status_means(agent_at, kind, statuses):
    async with answering(*[(status, "no") for status in statuses]) as url:
        for status in statuses:
            error = await failure_of(agent_at(url))
            assert (type(error), str(error)) == (kind, f"the agent answered HTTP {status}: no")


@pytest.mark.parametrize(
    ("asked", "seconds"),
    [
        ("7", 7),
        ("1.5", 1.5),
        ("Wed, 21 Oct 2015 07:29:30 GMT", 90),
        ("Wed Oct 21 07:29:30 2015", 90),
        *((odd, None) for odd in ("", "soon", "nan", "-1", "0", "Wed, 21 Oct 2015 07:00:00 GMT")),
    ],
)
async def test_retry_after_is_seconds_or_a_date_by_the_server_s_clock(asked, seconds):
    reply = (503, "", ("Retry-After", asked), ("Date", "Wed, 21 Oct 2015 07:28:00 GMT"))
    async with answering(reply) as url:
        error = await failure_of(HttpAgent(url=url))
    assert (error.retry_after_seconds, error.was_reached) == (seconds, seconds is None)


async def test_an_empty_account_is_not_waited_for():
    body = '{"error": {"message": "You exceeded your quota", "code": "insufficient_quota"}}'
    async with answering((429, body)) as url:
        assert isinstance(await failure_of(OpenAIAgent(base_url=url, model="m")), AgentRefused)


async def test_a_router_s_404_for_an_address_that_has_worked_is_a_redeploy(agent_at):
    own = (404, '{"error": {"code": "model_not_found"}}')
    async with answering(200, (404, "404 page not found"), own) as url, agent_at(url) as agent:
        assert [output async for output in agent(TURN)] == ["hi"]
        for kind in (AgentAway, AgentRefused):
            with pytest.raises(kind):
                await anext(agent(TURN))


async def test_a_kept_connection_that_is_closed_before_any_response_is_away(agent_at):
    async with answering(200, None) as url, agent_at(url) as agent:
        assert [output async for output in agent(TURN)] == ["hi"]
        with pytest.raises(AgentAway) as caught:
            await anext(agent(TURN))
    assert caught.value.was_reached


async def test_a_closed_port_is_away(agent_at):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        error = await failure_of(agent_at(f"http://127.0.0.1:{closed.getsockname()[1]}/"))
    assert (type(error), error.was_reached) == (AgentAway, False)


async def test_an_unknown_name_is_away(agent_at, monkeypatch):
    def unknown(*_):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    monkeypatch.setattr(socket, "getaddrinfo", unknown)
    error = await failure_of(agent_at("http://localhost/"))
    assert (type(error), error.was_reached) == (AgentAway, False)


async def test_a_connection_that_never_comes_about_is_away(monkeypatch):
    monkeypatch.setattr(endpoint, "CONNECT_SECONDS", 0.05, raising=False)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"https://127.0.0.1:{silent.getsockname()[1]}/?key=s3cret"
        error = await asyncio.wait_for(failure_of(HttpAgent(url=url)), 30)
    assert (type(error), error.was_reached) == (AgentAway, False)
    assert "s3cret" not in str(error)


async def test_a_bad_certificate_is_not_waited_for(agent_at):
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(tls)
    async with answering(ssl=tls) as url:
        error = await failure_of(agent_at(url))
    assert type(error) is AgentError
    assert "certificate" in str(error)
