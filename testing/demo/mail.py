"""The mail scene. What is sent to the bot lands in its inbox; what it sends is read off the wire."""

import email.policy
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from email.message import EmailMessage
from pathlib import Path
from typing import Any

from rich.tree import Tree

from threadwise.testing.demo.scene import PASSWORD, Scene, eventually, line
from threadwise.testing.servers.mail import Certificates, append, imap_server, smtp_server

BOT = "bot@example.org"


@asynccontextmanager
async def mail_scene(directory: Path) -> AsyncIterator[Scene]:
    certificates = Certificates(directory)
    async with imap_server(BOT, PASSWORD, certificates.for_server) as imap_port:
        scene = _MailScene(certificates, imap_port)
        async with smtp_server(scene, PASSWORD, tls=certificates.for_server) as smtp_port:
            scene.table = f"""
                [email]
                address = "{BOT}"
                password = "{PASSWORD}"
                imap_url = "imaps://127.0.0.1:{imap_port}"
                smtp_url = "smtps://127.0.0.1:{smtp_port}"
                ca_file = "{certificates.ca_file.name}"
                allow = ["@example.org"]
                trusted_authserv_ids = ["mx.example.org"]
                recheck_seconds = 1
            """
            scene.login = (
                f"IMAP port {imap_port} and SMTP port {smtp_port} on 127.0.0.1, with TLS, user {BOT}, "
                f"password {PASSWORD}, certificate signed by {certificates.ca_file}; "
                "write to the bot as ann@example.org, and find its answers in Sent"
            )
            yield scene


class _MailScene:
    title = "Mail, on embedded IMAP and SMTP servers"
    table = login = ""

    def __init__(self, certificates: Certificates, imap_port: int) -> None:
        self._certificates = certificates
        self._imap_port = imap_port
        self._from_bot: list[Any] = []

    async def handle_DATA(self, _server: object, _session: object, envelope: Any) -> str:
        if BOT in envelope.rcpt_tos:
            await self._deliver(envelope.content)
        else:
            self._from_bot.append(
                email.message_from_bytes(envelope.content, policy=email.policy.default)
            )
        return "250 OK"

    async def play(self) -> list[Tree]:
        budget, offsite = Tree("Budget", guide_style="dim"), Tree("Offsite", guide_style="dim")
        answer = await self._ask(budget, "Budget", "We have 4,000 left.")
        await self._ask(offsite, "Offsite", "The offsite is in Porto.")
        attribution = f"On {answer['Date'].datetime:%a, %d %b %Y at %H:%M}, <{BOT}> wrote:"
        quote = "\n> ".join([attribution, *_text(answer).splitlines()])
        text = f"Please send the three files, and keep Bo posted.\n\n{quote}"
        await self._ask(
            budget,
            "Re: Budget",
            text,
            {"Cc": "bo@example.org", "In-Reply-To": answer["Message-ID"]},
        )
        return [budget, offsite]

    async def _ask(
        self, tree: Tree, subject: str, text: str, headers: dict[str, str] | None = None
    ) -> Any:
        mail = EmailMessage(email.policy.SMTP)
        basics = {"From": "Ann <ann@example.org>", "To": BOT, "Subject": subject}
        for name, value in (
            basics | {"Message-ID": f"<{len(self._from_bot) + 1}@example.org>"} | (headers or {})
        ).items():
            mail[name] = value
        mail.set_content(text)
        answered = len(self._from_bot)

        async def arrived() -> list[Any]:
            return self._from_bot[answered:]

        await self._deliver(mail.as_bytes())
        (answer,) = await eventually("a mail", arrived)
        tree.add(line("ann", text.partition("\n")[0], _summary(mail)))
        tree.add(line("bot", _text(answer), _summary(answer)))
        return answer

    async def _deliver(self, mail: bytes) -> None:
        stamp = b"Authentication-Results: mx.example.org; dmarc=pass header.from=example.org\r\n"
        await append(self._imap_port, BOT, PASSWORD, self._certificates.for_client, stamp + mail)


def _text(mail: Any) -> str:
    return str(mail.get_body(("plain",)).get_content()).replace("\r\n", "\n")


def _summary(mail: Any) -> str:
    facts = [f"{name} {mail[name]}" for name in ("Subject", "To", "Cc") if mail[name]]
    files = ", ".join(part.get_filename() for part in mail.iter_attachments())
    return "; ".join(facts) + (f"\nin this one mail: {files}" if files else "")
