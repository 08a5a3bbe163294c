import os
import socket
import sys

import pytest

from tests.email.conftest import certificates, dovecot, office  # noqa: F401
from tests.matrix.conftest import e2ee, synapse  # noqa: F401
from tests.matrix.people import Cast
from tests.mattermost.people import stand_in_cast
from tests.postgres.conftest import postgres  # noqa: F401
from tests.setup.commands import Commands
from threadwise.testing.servers.mattermost import MattermostStandIn


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    for name in list(os.environ):
        if name.startswith(("THREADWISE_", "MATRIX_", "MATTERMOST_TOKEN", "MAIL_", "AGENT_")):
            monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield Commands(tmp_path, capsys, monkeypatch)
    for agent in ("bot", "my_agent"):
        sys.modules.pop(agent, None)


@pytest.fixture
async def matrix(synapse):
    async with Cast(synapse.url) as cast:
        yield cast


@pytest.fixture
async def mattermost():
    async with MattermostStandIn() as server, stand_in_cast(server) as cast:
        yield cast


@pytest.fixture
def closed_port():
    """Held, so that nothing else can listen on it."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]
