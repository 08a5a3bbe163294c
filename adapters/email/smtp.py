"""Handing one mail to the SMTP server, on a connection of its own.

A step's progress lists the recipients who have the mail, and those refused for good, so a retry
goes only to the rest.
"""

from contextlib import suppress
from typing import cast

import aiosmtplib

from threadwise.adapters.email.composing import on_the_wire
from threadwise.adapters.email.oauth import Tokens
from threadwise.adapters.email.settings import EmailSettings, Server
from threadwise.adapters.tls import tls_context
from threadwise.domain.delivery.steps import Delivered, NotSent, Outcome, Rejected, Step, Unknown
from threadwise.domain.email.outbound import MailEnvelope
from threadwise.domain.inputs.text import one_line
from threadwise.ports.transport import TransportError

_TOO_LARGE = 552
_SLOWEST_BYTES_PER_SECOND = 50_000


class Submission:
    def __init__(
        self, step: Step, mail: bytes, account: EmailSettings, tokens: Tokens | None
    ) -> None:
        self._step = step
        self._envelope = cast(MailEnvelope, step.envelope)
        self._mail = mail
        self._account = account
        self._tokens = tokens
        progress = step.progress or {}
        self.reached: list[str] = list(progress.get("reached", []))
        self._refused: dict[str, str] = dict(progress.get("refused", {}))
        self._deferred: dict[str, str] = {}
        self._data_is_out = False

    async def run(self) -> Outcome:
        smtp = None
        try:
            smtp = await open_smtp(self._account, self._tokens)
            await self._submit(smtp)
        except aiosmtplib.SMTPResponseException as error:
            return self._on_refusal(error)
        except (aiosmtplib.SMTPException, TransportError, OSError) as error:
            detail = one_line(f"SMTP: {error}")
            return Unknown(detail) if self._data_is_out else NotSent(detail)
        finally:
            if smtp:
                with suppress(AttributeError):
                    smtp.protocol.write(b"QUIT\r\n")  # type: ignore[union-attr]
                smtp.close()
        return self._outcome()

    async def _submit(self, smtp: aiosmtplib.SMTP) -> None:
        everyone = [*self._envelope["to"], *self._envelope["cc"]]
        sender = on_the_wire(self._account.address)
        options = [f"SIZE={len(self._mail)}"] if smtp.supports_extension("size") else []
        utf8 = smtp.supports_extension("smtputf8") and not self._mail.isascii()
        await smtp.mail(sender, options=options + ["SMTPUTF8"] * utf8, encoding="utf-8")
        accepted = []
        for address in (a for a in everyone if a not in self.reached and a not in self._refused):
            try:
                await smtp.rcpt(on_the_wire(address), encoding="utf-8" if utf8 else "ascii")
                accepted.append(address)
            except aiosmtplib.SMTPRecipientRefused as error:
                (self._refused if error.code >= 500 else self._deferred)[address] = _words(error)
            except ValueError:
                self._refused[address] = "the server does not take such an address"
        if accepted:
            self._data_is_out = True
            timeout = (
                self._account.timeout_seconds * 4 + len(self._mail) / _SLOWEST_BYTES_PER_SECOND
            )
            await smtp.data(self._mail, timeout=timeout)
            self.reached += accepted

    def _on_refusal(self, error: aiosmtplib.SMTPResponseException) -> Outcome:
        detail = f"SMTP {_words(error)}"
        if error.code < 500:
            return NotSent(detail)
        attached = self._envelope["attach"]
        if error.code == _TOO_LARGE and attached and not self.reached:
            return Rejected(
                detail, file=max(attached, key=lambda n: len(self._step.part.files[n].data))
            )
        return Rejected(detail)

    def _outcome(self) -> Outcome:
        detail = "; ".join(
            f"{address}: {words}" for address, words in (self._deferred | self._refused).items()
        )
        if self._deferred:
            progress = {"reached": self.reached, "refused": self._refused} if self.reached else None
            return NotSent(detail, progress=progress)
        if self.reached:
            return Delivered(self._envelope["message_id"], detail, tuple(self._refused))
        return Rejected(detail)


async def open_smtp(account: EmailSettings, tokens: Tokens | None) -> aiosmtplib.SMTP:
    """Connected and logged in. A failure here is no fault of any one mail, so it is not final."""
    server = Server.at(account.smtp_url)
    smtp = aiosmtplib.SMTP(
        hostname=server.host,
        port=server.port,
        local_hostname=on_the_wire(account.address).rpartition("@")[2],
        use_tls=server.implicit_tls,
        # None would mean "if offered", and send the password in the clear if not.
        start_tls=False if server.implicit_tls else None if account.allow_cleartext else True,
        tls_context=tls_context(account.ca_file),
        timeout=account.timeout_seconds,
    )
    try:
        await smtp.connect()
        await smtp.ehlo()
        if tokens:
            await smtp.auth_xoauth2(account.login, await tokens.get())
        elif smtp.supports_extension("auth"):
            await smtp.login(account.login, account.password or "")
    except BaseException as error:
        smtp.close()
        if tokens and isinstance(error, aiosmtplib.SMTPAuthenticationError):
            tokens.discard()
        if isinstance(error, aiosmtplib.SMTPException | OSError):
            raise TransportError(
                one_line(f"cannot log in to {server.host}:{server.port}: {error}", 300)
            ) from None
        raise
    return smtp


def _words(error: aiosmtplib.SMTPResponseException) -> str:
    return one_line(f"{error.code} {error.message}")
