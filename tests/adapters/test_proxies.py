"""The proxy variables, against a proxy on loopback. Every name leads to loopback here."""

import asyncio
import os
import socket
import ssl
from base64 import b64encode
from contextlib import suppress
from types import SimpleNamespace

import aiohttp
import pytest
import trustme
from aiohttp import web
from aiohttp.test_utils import TestServer
from yarl import URL

from tests.adapters.test_agents import outputs
from tests.adapters.test_agents_away import failure_of
from threadwise import HttpAgent
from threadwise.adapters.http import NoAnswer, open_session
from threadwise.adapters.proxies import goes_direct
from threadwise.ports.agent import AgentAway, AgentError

LOGIN = "Proxy-Authorization: Basic " + b64encode(b"ann:s3cret@").decode()


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch):
    resolve = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *a, **k: resolve("127.0.0.1", *a, **k))
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
async def proxy():
    async def pipe(reader, writer):
        with suppress(OSError):
            while data := await reader.read(2**16):
                writer.write(data)
        writer.close()

    async def serve(reader, writer):
        head = await reader.readuntil(b"\r\n\r\n")
        state.heads.append(head.decode())
        method, target, _ = head.decode().split(" ", 2)
        if method == "CONNECT":
            writer.write(b"HTTP/1.1 %d Said\r\n\r\n" % state.status)
            head, target = b"", f"//{target}"
        if state.status != 200:
            writer.close()
            return
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", URL(target).port)
        far_writer.write(head)
        await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer))

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        address = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
        state = SimpleNamespace(heads=[], status=200, url=f"http://ann:s3cret%40@{address}")
        yield state


@pytest.fixture
async def site(tmp_path):
    async def handle(request):
        state.headers.append(request.headers)
        if "Upgrade" not in request.headers:
            return web.Response(text='{"type": "text", "text": "hi"}')
        websocket = web.WebSocketResponse()
        await websocket.prepare(request)
        await websocket.send_str("hi")
        return websocket

    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("chat.test").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    servers = [TestServer(web.Application()) for _ in range(2)]
    for server, context in zip(servers, (None, tls), strict=True):
        server.app.router.add_route("*", "/", handle)
        await server.start_server(ssl=context)
    secure = f"https://chat.test:{servers[1].port}/"
    state = SimpleNamespace(headers=[], port=servers[0].port, secure=secure, ca=tmp_path / "ca.pem")
    yield state
    for server in servers:
        await server.close()


@pytest.mark.parametrize("scheme", ["http://", ""])
async def test_an_agent_is_reached_through_the_proxy(proxy, site, monkeypatch, tmp_path, scheme):
    (tmp_path / "netrc").write_text("default login bo password other")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("HTTP_PROXY", proxy.url.replace("http://", scheme))
    agent = HttpAgent(url=f"http://agent.test:{site.port}/", token="t")
    assert await outputs(agent) == ["hi"]
    assert (await agent.check()).detail == "it answers; no turn was sent"
    assert {LOGIN in head for head in proxy.heads} == {True}
    assert site.headers[0]["Authorization"] == "Bearer t"


@pytest.mark.parametrize("scheme", ["https", "wss"])
async def test_a_websocket_is_tunnelled_and_each_side_sees_only_its_own_login(
    proxy, site, monkeypatch, scheme
):
    monkeypatch.setenv("https_proxy", proxy.url)
    async with open_session(site.secure, site.ca, {"Authorization": "Bearer t"}) as session:
        async with session.ws_connect(site.secure.replace("https", scheme)) as websocket:
            assert await websocket.receive_str() == "hi"
    (head,) = proxy.heads
    assert head.startswith("CONNECT chat.test:")
    assert LOGIN in head
    assert "Bearer" not in head
    assert "Proxy-Authorization" not in site.headers[0]


@pytest.mark.parametrize(
    ("host", "no_proxy", "is_direct"),
    [
        ("127.0.0.1", "", True),
        ("localhost", "", True),
        ("a.agent.test", "other.test, .agent.test", True),
        ("agent.test", "*", True),
        ("agent.test", "gent.test,10.0.0.0/8", False),
    ],
)
async def test_loopback_and_no_proxy_go_direct(proxy, site, monkeypatch, host, no_proxy, is_direct):
    monkeypatch.setenv("HTTP_PROXY", proxy.url)
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert await outputs(HttpAgent(url=f"http://{host}:{site.port}/")) == ["hi"]
    assert (not proxy.heads) is is_direct


@pytest.mark.parametrize(("status", "kind"), [(407, AgentError), (503, AgentAway)])
async def test_a_proxy_s_refusal_is_named_without_its_password(
    proxy, site, monkeypatch, status, kind
):
    monkeypatch.setenv("HTTPS_PROXY", proxy.url)
    proxy.status = status
    agent = HttpAgent(url=site.secure)
    failure, finding = await failure_of(agent), await agent.check()
    async with open_session(site.secure, site.ca) as session:
        with pytest.raises(aiohttp.ClientError) as caught:
            await session.get(site.secure)
    assert type(failure) is kind
    assert not NoAnswer(caught.value).request_was_sent
    for shown in map(repr, (failure, finding, caught.value)):
        assert f"the proxy answered HTTP {status}" in shown
        assert "s3cret" not in shown


@pytest.mark.parametrize(
    "value", ["socks5://ann:s3cret@127.0.0.1:1", "http://ann:s3cret", "http://"]
)
async def test_a_proxy_that_cannot_be_used_is_named(site, monkeypatch, value):
    monkeypatch.setenv("HTTPS_PROXY", value)
    failure = str(await failure_of(HttpAgent(url=site.secure)))
    assert "HTTPS_PROXY must be" in failure
    assert "s3cret" not in failure


def test_no_proxy_may_list_networks_and_ports():
    listed = "a.test:8080, 192.0.2.0/25,2001:db8::/48"
    direct = ["a.test:8080", "192.0.2.1", "[2001:db8::1]", "[::1]", "a.localhost"]
    proxied = ["a.test", "192.0.2.200", "[2001:db8:1::1]", "notlocalhost"]
    assert [h for h in direct + proxied if goes_direct(URL(f"http://{h}"), listed)] == direct
