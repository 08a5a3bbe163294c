from contextlib import AsyncExitStack

import pytest

from tests.email.conftest import certificates, dovecot, office  # noqa: F401
from tests.mattermost.people import stand_in_cast
from tests.postgres.conftest import postgres, url  # noqa: F401
from threadwise.testing.servers.mattermost import MattermostStandIn


@pytest.fixture
async def cast():
    async with MattermostStandIn() as server, stand_in_cast(server) as people:
        yield people


@pytest.fixture
def store(request):
    """The `[store]` table, for a test that has "sqlite" or "postgres" as an indirect parameter."""
    if request.param == "postgres":
        return {"url": request.getfixturevalue("url")}
    return {"directory": "state"}


@pytest.fixture
async def stack():
    async with AsyncExitStack() as stack:
        yield stack
