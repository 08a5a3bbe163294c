import os
from contextlib import AsyncExitStack
from uuid import uuid4

import pytest

from tests.email.office import PASSWORD, Office, Outgoing
from tests.support import dovecot as dovecot_server
from tests.support.required import require
from threadwise.testing.servers.mail import Certificates, imap_server, smtp_server


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    return Certificates(tmp_path_factory.mktemp("certificates"))


@pytest.fixture(scope="session")
def dovecot(certificates):
    require(dovecot_server.is_installed(), "Dovecot 2.3 (other mail tests use pymap instead)")
    with dovecot_server.Dovecot(certificates, PASSWORD) as server:
        yield server


@pytest.fixture
async def office(request, certificates):
    """On Dovecot where it is installed, else on pymap."""
    bot, outgoing = f"bot{uuid4().hex[:6]}@example.org", Outgoing()
    async with AsyncExitStack() as stack:
        if dovecot_server.is_installed() or os.environ.get("CI"):
            imap_port = request.getfixturevalue("dovecot").tls_port
        else:
            imap_port = await stack.enter_async_context(
                imap_server(bot, PASSWORD, certificates.for_server)
            )
        smtp_port = await stack.enter_async_context(
            smtp_server(outgoing, PASSWORD, tls=certificates.for_server)
        )
        yield Office(bot, imap_port, smtp_port, outgoing, certificates)
