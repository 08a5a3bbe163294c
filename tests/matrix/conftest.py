import os
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from tests.matrix.people import Cast
from tests.matrix.reader import CAN_ENCRYPT, reader
from tests.matrix.stage import Stage
from tests.support.required import require
from tests.support.shared import one_for_the_run
from threadwise.testing.servers.synapse import Synapse

MEMORY = Path("/dev/shm")


@contextmanager
def quick_synapse():
    """In memory where there is room, since it flushes several times for each event."""
    has_room = os.access(MEMORY, os.W_OK) and shutil.disk_usage(MEMORY).free > 2**30
    with (
        TemporaryDirectory(prefix="synapse-", dir=MEMORY if has_room else None) as directory,
        Synapse(Path(directory), max_upload_size="1M") as synapse,
    ):
        yield synapse


@pytest.fixture(scope="session")
def synapse(request):
    return one_for_the_run(request, quick_synapse)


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
