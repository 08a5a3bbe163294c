import pytest

from tests.mattermost.conftest import cast  # noqa: F401
from tests.support.postgres import INITDB, PostgresServer
from tests.support.required import require


@pytest.fixture(scope="session")
def postgres():
    require(INITDB, "PostgreSQL")
    with PostgresServer() as server:
        yield server


@pytest.fixture
def url(postgres):
    return postgres.new_database()
