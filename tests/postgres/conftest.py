import pytest

from tests.mattermost.conftest import cast  # noqa: F401
from tests.support.postgres import INITDB, PostgresServer
from tests.support.required import require
from tests.support.shared import one_for_the_run


@pytest.fixture(scope="session")
def postgres(request):
    require(INITDB, "PostgreSQL")
    # No test cuts the power, and a restart would flush every earlier test's database.
    return one_for_the_run(request, lambda: PostgresServer("--fsync=off"))


@pytest.fixture
def url(postgres):
    return postgres.new_database()
