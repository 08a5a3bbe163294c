"""The SDK's requests take the gateway's own way, and fail in its words."""

import pytest

from tests.adapters.test_proxies import LOGIN, only_loopback, proxy, site  # noqa: F401
from tests.agents.test_a2a import run, turn
from threadwise import A2aAgent
from threadwise.ports.agent import AgentError


async def test_through_a_proxy(proxy, site, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", proxy.url)
    with pytest.raises(AgentError, match="HTTP 404"):
        await run(A2aAgent(url=f"http://agent.test:{site.port}"), turn("hi"))
    assert {LOGIN in head for head in proxy.heads} == {True}


async def test_a_certificate_that_is_not_trusted(site):
    agent = A2aAgent(url=site.secure)
    assert "SSL_CERT_FILE" in (await agent.check()).fix
    with pytest.raises(AgentError, match="CERTIFICATE_VERIFY_FAILED") as raised:
        await run(agent, turn("hi"))
    assert type(raised.value) is AgentError
