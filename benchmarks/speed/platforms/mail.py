"""A real Dovecot, over TLS. Mail arrives by APPEND, and the answer has come at the end of its DATA."""

import asyncio
import email
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from email.utils import formatdate

from aiosmtpd.smtp import Envelope

from benchmarks.speed.rig import PATIENCE_SECONDS, Rig, Unmeasured
from benchmarks.speed.timing import Answers, Contestant, Exchange, Heard, in_thread, new_question
from tests.support import dovecot
from threadwise.domain.inputs.wire import Json
from threadwise.testing.servers.mail import Certificates, smtp_server

BOT, IDLER, PASSWORD = "bot@example.org", "idler@example.org", "correct-horse-battery"


class Imap:
    """Just enough of a client, so that no library's own delays are in the baseline."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer

    async def command(self, line: str, until: bytes = b"a OK") -> None:
        self._writer.write(f"a {line}\r\n".encode())
        await self.read_until(until)

    async def read_until(self, wanted: bytes) -> None:
        async with asyncio.timeout(PATIENCE_SECONDS):
            while wanted not in (line := await self._reader.readline()):
                if not line or line.startswith(b"a "):
                    raise Unmeasured(f"Dovecot said {line!r} instead of {wanted!r}")

    def deliver(self, root: str | None, to: str) -> tuple[str, str, float]:
        """Returns the mail's id, its mark, and when it was handed over."""
        text, mark = new_question()
        id_ = f"<{mark}@example.org>"
        mail = "\r\n".join(
            [
                "Authentication-Results: mx.example.org; dmarc=pass header.from=example.org",
                # A correspondent for each thread, since one gets only so many answers an hour.
                f"From: Ann <ann-{(root or id_)[1:]}",
                f"To: {to}",
                f"Subject: {'Re: ' if root else ''}The release",
                f"Date: {formatdate()}",
                f"Message-ID: {id_}",
                *([f"In-Reply-To: {root}", f"References: {root}"] if root else []),
                "",
                f"{text}\r\n",
            ]
        )
        sent_at = time.perf_counter()
        self._writer.write(f"a APPEND INBOX {{{len(mail)}+}}\r\n{mail}\r\n".encode())
        return id_, mark, sent_at


class Outgoing(Answers):
    """An aiosmtpd handler."""

    async def handle_DATA(self, _server: object, _session: object, envelope: Envelope) -> str:
        mail = email.message_from_bytes(envelope.content)
        plain = next(part for part in mail.walk() if part.get_content_type() == "text/plain")
        text = plain.get_payload(decode=True).decode()
        self.hear(text, mail["Message-ID"], mail["References"].split()[0])
        return "250 OK"


class Mail:
    def __init__(
        self,
        rig: Rig,
        agent_url: str,
        imap_port: int,
        smtp_port: int,
        tls: Certificates,
        answers: Answers,
    ) -> None:
        self._rig = rig
        self._agent_url = agent_url
        self._imap_port = imap_port
        self._tls = tls
        self._answers = answers
        self._account: Json = {
            "address": BOT,
            "password": PASSWORD,
            "imap_url": f"imaps://127.0.0.1:{imap_port}",
            "smtp_url": f"smtps://127.0.0.1:{smtp_port}",
            "ca_file": str(tls.ca_file),
            "allow": ["@example.org"],
            "trusted_authserv_ids": ["mx.example.org"],
        }

    @asynccontextmanager
    async def threadwise(self, name: str) -> AsyncIterator[Contestant]:
        async def ask(root: str | None) -> Exchange:
            id_, mark, sent_at = postman.deliver(root, BOT)
            self._answers.expect(mark)
            await postman.read_until(b"a OK")
            return in_thread(Exchange(id_, sent_at, await self._answers.to(mark)), root)

        async with (
            self._logged_in(BOT) as postman,
            self._rig.threadwise(name, self._agent_url, email=self._account) as run,
        ):
            yield Contestant(ask, run)

    @asynccontextmanager
    async def floor(self) -> AsyncIterator[Contestant]:
        """No bot: a client that stays in IDLE, and has "answered" when it is told of the mail."""

        async def ask(root: str | None) -> Exchange:
            id_, _, sent_at = postman.deliver(root, IDLER)
            await idler.read_until(b" EXISTS")
            told = Heard(id_, root or id_, time.perf_counter())
            await postman.read_until(b"a OK")
            return Exchange(id_, sent_at, told)

        async with self._logged_in(IDLER) as postman, self._logged_in(IDLER) as idler:
            await idler.command("EXAMINE INBOX")
            await idler.command("IDLE", until=b"+ ")
            yield Contestant(ask)

    @asynccontextmanager
    async def _logged_in(self, user: str) -> AsyncIterator[Imap]:
        reader, writer = await asyncio.open_connection(
            "127.0.0.1", self._imap_port, ssl=self._tls.for_client
        )
        try:
            imap = Imap(reader, writer)
            await imap.command(f"LOGIN {user} {PASSWORD}")
            yield imap
        finally:
            writer.transport.abort()


@asynccontextmanager
async def mail(rig: Rig) -> AsyncIterator[Mail]:
    if not dovecot.is_installed():
        raise Unmeasured("Dovecot 2.3 is not installed")
    tls, outgoing = Certificates(rig.directory), Outgoing()
    with dovecot.Dovecot(tls, PASSWORD) as server:
        async with (
            rig.agent() as agent_url,
            smtp_server(outgoing, PASSWORD, tls=tls.for_server) as smtp_port,
        ):
            yield Mail(rig, agent_url, server.tls_port, smtp_port, tls, outgoing)
            outgoing.check()
