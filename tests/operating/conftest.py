import pytest

from tests.email.conftest import certificates, dovecot, office  # noqa: F401
from tests.mattermost.conftest import cast, stand_in  # noqa: F401
from tests.operating.site import Site
from tests.postgres.conftest import postgres, url  # noqa: F401


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


@pytest.fixture(params=["sqlite", "postgres"])
def any_site(request, tmp_path):
    return Site(tmp_path, request.getfixturevalue("url") if request.param == "postgres" else None)
