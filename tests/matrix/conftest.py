import sys

import pytest

from tests.matrix.people import Cast
from tests.matrix.reader import CAN_ENCRYPT, reader
from tests.matrix.stage import Stage
from tests.support.required import require
from threadwise.testing.servers.synapse import Synapse


@pytest.fixture(scope="session")
def synapse(tmp_path_factory):
    with Synapse(tmp_path_factory.mktemp("synapse"), max_upload_size="1M") as synapse:
        yield synapse


@pytest.fixture
async def cast(synapse):
    async with Cast(synapse.url) as cast:
        yield cast


@pytest.fixture
def e2ee():
    if not CAN_ENCRYPT and sys.version_info >= (3, 13):
        pytest.skip("python-olm has no wheel for this Python")
    require(CAN_ENCRYPT, "python-olm")


@pytest.fixture
async def readers(cast, tmp_path):
    cast.ann, cast.bo = [await reader(cast, name, tmp_path / "nio") for name in ("anna", "boris")]
    return cast.ann, cast.bo


@pytest.fixture(params=["plain", "encrypted"])
def stage(request, cast, readers, tmp_path):
    if request.param == "encrypted":
        request.getfixturevalue("e2ee")
    return Stage(cast, tmp_path / "state", request.param == "encrypted")
