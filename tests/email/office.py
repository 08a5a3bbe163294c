"""A bot's mailbox, the SMTP server that it sends through, and mail to put in."""

import asyncio
import email.policy
import imaplib
from base64 import b64decode
from email.message import EmailMessage
from uuid import uuid4

from aiosmtpd.smtp import AuthResult

from tests.support.waiting import eventually
from threadwise import EmailAccount
from threadwise.testing.servers.mail import append

PASSWORD = "correct-horse-battery"
ANN, BO, CY = "ann@example.org", "bo@example.org", "cy@example.net"
VOUCHED = "mx.example.org; dmarc=pass header.from=example.org"


class Outgoing:
    """An aiosmtpd handler. It keeps the bytes that it got, and refuses what it is told to."""

    def __init__(self):
        self.mails, self.refused_data = [], []
        self.mail_replies, self.rcpt_replies, self.data_replies = [], {}, []
        self.recipients_asked = 0
        self.confirms = asyncio.Event()
        """While it is clear, a mail is taken but the reply waits."""
        self.confirms.set()
        self.is_open = asyncio.Event()
        self.is_open.set()

    async def handle_MAIL(self, server, session, envelope, address, options):
        if self.mail_replies:
            return self.mail_replies.pop(0)
        envelope.mail_from = address
        envelope.mail_options.extend(options)
        return "250 OK"

    async def handle_RCPT(self, server, session, envelope, address, options):
        self.recipients_asked += 1
        await self.is_open.wait()
        if self.rcpt_replies.get(address):
            return self.rcpt_replies[address].pop(0)
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        mail = email.message_from_bytes(envelope.content, policy=email.policy.default)
        mail.raw, mail.recipients, mail.logged_in = (
            envelope.content,
            envelope.rcpt_tos,
            session.authenticated,
        )
        reply = self.data_replies.pop(0) if self.data_replies else "250 OK"
        (self.mails if reply[0] not in "45" else self.refused_data).append(mail)
        if reply == "hang up":
            server.transport.abort()
        await self.confirms.wait()
        return reply

    async def auth_XOAUTH2(self, server, arguments):
        return AuthResult(
            success=f"auth=Bearer {PASSWORD}\1".encode() in b64decode(arguments[1]), handled=False
        )


class Office:
    def __init__(self, bot, imap_port, smtp_port, outgoing, certificates):
        self.bot, self.imap_port, self.smtp_port = bot, imap_port, smtp_port
        self.outgoing, self.certificates = outgoing, certificates

    def account(self, **settings):
        return EmailAccount(**self.table(**settings))

    def table(self, **settings):
        return {
            "address": self.bot,
            "password": PASSWORD,
            "imap_url": f"imaps://127.0.0.1:{self.imap_port}",
            "smtp_url": f"smtps://127.0.0.1:{self.smtp_port}",
            "ca_file": str(self.certificates.ca_file),
            "allow": ["@example.org"],
            "trusted_authserv_ids": ["mx.example.org"],
            "recheck_seconds": 0.1,
            "fold_window_seconds": 0,
            **settings,
        }

    def write(
        self, text="hello", *, sender=ANN, subject="Plan", answering=None, files=(), **headers
    ):
        """Headers go in as given; `reply_to=...` is Reply-To, and None leaves one out."""
        given = {
            "authentication_results": VOUCHED,
            "from": sender,
            "to": self.bot,
            "subject": subject,
        }
        given["message_id"] = f"<{uuid4().hex}@example.org>"
        if answering:
            given["in_reply_to"] = answering["Message-ID"]
            given["references"] = f"{answering['References']} {answering['Message-ID']}"
        head = "".join(
            f"{k.replace('_', '-').title()}: {v}\r\n"
            for k, v in (given | headers).items()
            if v is not None
        )
        body = EmailMessage(email.policy.SMTP)
        body.set_content(text)
        for file in files:
            body.add_attachment(file.data, *file.media_type.split("/"), filename=file.name)
        return head.encode() + body.as_bytes()

    async def deliver(self, *mails):
        await append(self.imap_port, self.bot, PASSWORD, self.certificates.for_client, *mails)

    async def ask(self, *arguments, **options):
        """Deliver one mail, and return the next that the bot sends."""
        count = len(self.outgoing.mails)
        await self.deliver(self.write(*arguments, **options))
        return (await self.sent(count + 1))[count]

    async def sent(self, count):
        return await eventually(
            lambda: len(self.outgoing.mails) >= count and self.outgoing.mails, seconds=30
        )

    async def look(self, mailbox, action):
        def run():
            with imaplib.IMAP4_SSL(
                "127.0.0.1", self.imap_port, ssl_context=self.certificates.for_client
            ) as imap:
                imap.login(self.bot, PASSWORD)
                return imap.select(mailbox)[0] == "OK" and action(imap)

        return await asyncio.to_thread(run)


def text(mail):
    return mail.get_body(("plain",)).get_content().replace("\r\n", "\n").strip()


def attachments(mail):
    return {part.get_filename(): part.get_payload(decode=True) for part in mail.iter_attachments()}


async def recall(turn):
    """Answers with everything that the session's person has said."""
    return " ".join(
        [*(entry.text for entry in turn.history if entry.role == "user"), turn.message.text]
    )
