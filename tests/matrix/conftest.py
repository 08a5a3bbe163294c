import pytest

from tests.matrix.people import Cast
from threadwise.app.demo.servers.synapse import Synapse


@pytest.fixture(scope="session")
def synapse(tmp_path_factory):
    with Synapse(tmp_path_factory.mktemp("synapse"), max_upload_size="1M") as synapse:
        yield synapse


@pytest.fixture
async def cast(synapse):
    async with Cast(synapse.url) as cast:
        yield cast
