from tests.email.conftest import certificates, dovecot, office  # noqa: F401
from tests.mattermost.conftest import cast  # noqa: F401
from tests.postgres.conftest import postgres, url  # noqa: F401
