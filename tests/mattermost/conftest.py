"""The stand-in, unless MATTERMOST_TEST_URL and MATTERMOST_TEST_TOKENS name a real server."""

import os

import pytest

from tests.mattermost.people import Cast, stand_in_cast
from threadwise.testing.servers.mattermost import MattermostStandIn

REAL_URL = os.environ.get("MATTERMOST_TEST_URL")


@pytest.fixture
async def cast():
    if REAL_URL:
        async with Cast(REAL_URL, os.environ["MATTERMOST_TEST_TOKENS"].split(",")) as people:
            yield people
    else:
        async with MattermostStandIn(max_file_size=1000) as server, stand_in_cast(server) as people:
            yield people


@pytest.fixture
def stand_in(cast):
    if REAL_URL:
        pytest.skip("only the stand-in can be made to go wrong")
    return cast.server
