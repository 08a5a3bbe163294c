"""Handing one mail to the SMTP server, on a connection of its own.

A step's progress lists the recipients who have the mail, and those refused for good, so a retry
goes only to the rest.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import cast

import aiosmtplib
from aiosmtplib import SMTPDataError, SMTPResponseException, SMTPStatus

from threadwise.adapters.email.domains import on_the_wire
from threadwise.adapters.email.oauth import Tokens
from threadwise.adapters.email.settings import EmailSettings, Server
from threadwise.adapters.email.smtp_data import LastDots, upload
from threadwise.adapters.tls import tls_context
from threadwise.domain.delivery.steps import Delivered, NotSent, Outcome, Rejected, Step, Unknown
from threadwise.domain.email.outbound import MailEnvelope
from threadwise.domain.email.refusals import Meaning, quota_pause_seconds, smtp_meaning
from threadwise.domain.inputs.text import one_line
from threadwise.ports.clock import Clock
from threadwise.ports.transport import TransportError

STOPPING = NotSent("the gateway is stopping", retry_after_seconds=0)

# https://www.rfc-editor.org/rfc/rfc5321#section-4.5.3.2.6
_LAST_REPLY_SECONDS = 600


class Submission:
    def __init__(self, step: Step, mail: bytes, account: EmailSettings, clock: Clock) -> None:
        self._step = step
        self._envelope = cast(MailEnvelope, step.envelope)
        self._mail = mail
        self._account = account
        self._clock = clock
        progress = step.progress or {}
        self.reached: list[str] = list(progress.get("reached", []))
        self._refused: dict[str, str] = dict(progress.get("refused", {}))
        self._deferred: dict[str, str] = {}
        self._is_over_quota = False
        self._dot_is_out = False

    async def run(
        self, tokens: Tokens | None, last_dots: LastDots, announce: Callable[[], Awaitable[None]]
    ) -> Outcome:
        smtp = None
        try:
            smtp = await open_smtp(self._account, tokens)
            if accepted := await self._address(smtp):
                if not await self._send_data(smtp, last_dots, announce):
                    return STOPPING
                self.reached += accepted
        except SMTPResponseException as error:
            return self._on_refusal(error)
        except (aiosmtplib.SMTPException, TransportError, OSError) as error:
            return self._on_breakdown(one_line(f"SMTP: {str(error) or 'no answer in time'}"))
        finally:
            if smtp:
                with suppress(AttributeError, aiosmtplib.SMTPServerDisconnected):
                    smtp.protocol.write(b"QUIT\r\n")  # type: ignore[union-attr]
                smtp.close()
        return self._outcome()

    async def _address(self, smtp: aiosmtplib.SMTP) -> list[str]:
        """Returns the recipients that the server accepts."""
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
                meaning = smtp_meaning(error.code, error.message, is_of_recipient=True)
                if meaning is Meaning.TOO_LARGE and self._file_to_drop() is not None:
                    raise
                self._is_over_quota |= meaning is Meaning.OVER_QUOTA
                passes = meaning in (Meaning.TEMPORARY, Meaning.OVER_QUOTA)
                (self._deferred if passes else self._refused)[address] = _words(error)
            except ValueError:
                self._refused[address] = "the server does not take such an address"
        return accepted

    async def _send_data(
        self, smtp: aiosmtplib.SMTP, last_dots: LastDots, announce: Callable[[], Awaitable[None]]
    ) -> bool:
        """False if the gateway began to stop before the last dot."""
        stall_seconds = self._account.timeout_seconds * 4
        go_ahead = await smtp.execute_command(b"DATA", timeout=stall_seconds)
        if go_ahead.code != SMTPStatus.start_input:
            raise SMTPDataError(go_ahead.code, go_ahead.message)
        if (line := smtp.protocol) is None:
            raise aiosmtplib.SMTPServerDisconnected("Connection lost")
        reply = asyncio.create_task(line.read_response())
        try:
            await upload(line, self._mail, reply, stall_seconds)
            if last_dots.is_closed:
                return False
            with last_dots.one_more():
                if not reply.done():
                    await announce()
                if not reply.done():
                    line.write(b".\r\n")
                    self._dot_is_out = True
                async with self._clock.timeout(_LAST_REPLY_SECONDS):
                    response = await reply
        finally:
            reply.cancel()
        if not (self._dot_is_out and 200 <= response.code < 300):
            raise SMTPDataError(response.code, response.message)
        return True

    def _on_breakdown(self, detail: str) -> Outcome:
        return Unknown(detail) if self._dot_is_out else NotSent(detail)

    def _on_refusal(self, error: SMTPResponseException) -> Outcome:
        detail = f"SMTP {_words(error)}"
        if not 400 <= error.code < 600:
            return self._on_breakdown(detail)
        match smtp_meaning(error.code, error.message):
            case Meaning.TEMPORARY:
                return NotSent(detail)
            case Meaning.OVER_QUOTA:
                return NotSent(detail, self._quota_pause())
            case Meaning.TOO_LARGE:
                return Rejected(detail, file=self._file_to_drop())
            case Meaning.FINAL:
                return Rejected(detail)

    def _file_to_drop(self) -> int | None:
        """The largest, unless someone has the mail already."""
        files, attached = self._step.part.files, [] if self.reached else self._envelope["attach"]
        return max(attached, key=lambda number: len(files[number].data), default=None)

    def _quota_pause(self) -> float | None:
        return quota_pause_seconds(self._clock.now() - self._step.started_at)

    def _outcome(self) -> Outcome:
        detail = "; ".join(
            f"{address}: {words}" for address, words in (self._deferred | self._refused).items()
        )
        if self._deferred:
            progress = {"reached": self.reached, "refused": self._refused} if self.reached else None
            return NotSent(detail, self._quota_pause() if self._is_over_quota else None, progress)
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


def _words(error: SMTPResponseException) -> str:
    return one_line(f"{error.code} {error.message}")
