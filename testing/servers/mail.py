"""Mail servers inside this process, with TLS: pymap for IMAP and aiosmtpd for SMTP."""

import asyncio
import imaplib
import logging
import ssl
from argparse import Namespace
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import trustme
from aiosmtpd.smtp import SMTP, AuthResult, LoginPassword
from proxyprotocol.sock import SocketInfoLocal
from pymap.backend.dict import DictBackend
from pymap.imap import IMAPServer

logging.getLogger("mail.log").setLevel(logging.ERROR)  # aiosmtpd warns of its own deprecations


class Certificates:
    """A private authority, and its certificate for 127.0.0.1."""

    def __init__(self, directory: Path) -> None:
        authority = trustme.CA()
        certificate = authority.issue_cert("127.0.0.1", "localhost")
        self.ca_file, self.server_file = directory / "ca.pem", directory / "server.pem"
        authority.cert_pem.write_to_path(self.ca_file)
        certificate.private_key_and_cert_chain_pem.write_to_path(self.server_file)
        self.for_client = ssl.create_default_context(cafile=self.ca_file)
        self.for_server = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        certificate.configure_cert(self.for_server)


class _Arguments(Namespace):
    def __getattr__(self, name: str) -> None:
        return None


@asynccontextmanager
async def imap_server(user: str, password: str, tls: ssl.SSLContext | None) -> AsyncIterator[int]:
    """One mailbox in memory. Yields the port."""
    arguments = _Arguments(demo_user=user, demo_password=password, demo_data=False, tls=False)
    backend, config = await DictBackend.init(arguments)
    imap = IMAPServer(backend.login, config)

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            await imap(reader, writer, SocketInfoLocal(writer))
        except (asyncio.CancelledError, OSError):
            writer.close()

    server = await asyncio.start_server(serve, "127.0.0.1", 0, ssl=tls)
    try:
        yield server.sockets[0].getsockname()[1]
    finally:
        server.close()


@asynccontextmanager
async def smtp_server(
    handler: object, password: str, *, tls: ssl.SSLContext | None, starttls: bool = False
) -> AsyncIterator[int]:
    """`handler` is an aiosmtpd handler. Yields the port."""

    def authenticate(*arguments: Any) -> AuthResult:
        login: LoginPassword = arguments[-1]
        return AuthResult(success=login.password == password.encode(), handled=False)

    def session() -> SMTP:
        return SMTP(
            handler,
            hostname="localhost",
            authenticator=authenticate,
            auth_require_tls=False,  # it does not recognise implicit TLS
            tls_context=tls if starttls else None,
            require_starttls=starttls,
            enable_SMTPUTF8=True,
        )

    server = await asyncio.get_running_loop().create_server(
        session, "127.0.0.1", 0, ssl=None if starttls else tls
    )
    try:
        yield server.sockets[0].getsockname()[1]
    finally:
        server.close()


async def append(port: int, user: str, password: str, tls: ssl.SSLContext, *mails: bytes) -> None:
    """Deliver to an inbox, with the standard library's client."""

    def deliver() -> None:
        with imaplib.IMAP4_SSL("127.0.0.1", port, ssl_context=tls) as imap:
            imap.login(user, password)
            for mail in mails:
                status, response = imap.append("INBOX", "", "", mail)
                if status != "OK":
                    raise OSError(f"APPEND failed: {response}")

    await asyncio.to_thread(deliver)
