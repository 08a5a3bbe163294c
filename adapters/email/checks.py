"""Trying a mail account out. The mailbox is opened read-only, and only headers are fetched."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, closing

import aiosmtplib
from attrs import evolve

from threadwise.adapters.checks import causes, failure
from threadwise.adapters.email.domains import on_the_wire
from threadwise.adapters.email.folders import Folder
from threadwise.adapters.email.imap import Imap, Refusal
from threadwise.adapters.email.mailbox import FetchFailed, Mailbox
from threadwise.adapters.email.oauth import Tokens
from threadwise.adapters.email.reading import MAX_HEADER_BYTES, read_headers_only
from threadwise.adapters.email.responses import SpecialUse, decode_mailbox
from threadwise.adapters.email.sender_checks import check_senders
from threadwise.adapters.email.settings import EmailSettings, Server
from threadwise.adapters.email.smtp import open_smtp
from threadwise.adapters.tls import tls_context
from threadwise.domain.email.mail import Mail
from threadwise.domain.inputs.text import one_line
from threadwise.ports.checks import Finding
from threadwise.ports.clock import Clock
from threadwise.ports.transport import TransportError, Vault

RECENT_MAILS = 50
_SILENCE_SECONDS = 8
_SCHEMES = "{0}s:// is TLS from the start (port {1}), {0}:// is STARTTLS (port {2}): see {0}_url"


async def check(account: EmailSettings, vault: Vault, clock: Clock) -> AsyncIterator[Finding]:
    account = evolve(account, timeout_seconds=min(account.timeout_seconds, _SILENCE_SECONDS))
    tokens = Tokens(account, vault, clock) if account.oauth_token_url else None
    try:
        token = await tokens.get() if tokens else None
    except TransportError as error:
        fix = "correct the oauth_ keys; a client secret or a refresh token may have expired"
        yield failure("OAuth", error, key="oauth_token_url", otherwise=fix)
        return
    smtp = asyncio.create_task(_smtp(account, tokens))
    try:
        async for finding in _imap(account, token):
            yield finding
        yield await smtp
    finally:
        smtp.cancel()


async def recent_mail(account: EmailSettings, vault: Vault, clock: Clock) -> list[Mail]:
    """The headers of the newest mail from others."""
    token = await Tokens(account, vault, clock).get() if account.oauth_token_url else None
    async with _connected(account) as imap:
        await imap.log_in(account.login, password=account.password, token=token)
        return await _recent(imap, account, token)


@asynccontextmanager
async def _connected(account: EmailSettings) -> AsyncIterator[Imap]:
    with closing(Imap(min(account.timeout_seconds, _SILENCE_SECONDS))) as imap:
        server, tls = Server.at(account.imap_url), tls_context(account.ca_file)
        await imap.open(server, tls, allow_cleartext=account.allow_cleartext)
        yield imap


async def _imap(account: EmailSettings, token: str | None) -> AsyncIterator[Finding]:
    topic, fix = "IMAP", _SCHEMES.format("imap", 993, 143)
    try:
        async with _connected(account) as imap:
            fix = _login_fix(account)
            await imap.log_in(account.login, password=account.password, token=token)
            yield Finding("ok", topic, f"logged in as {account.login}")
            for finding in _abilities(imap, account):
                yield finding
            if account.review == "drafts":
                yield await _folder(imap, "Drafts", account.drafts_mailbox)
            if account.review != "off":
                yield await _folder(imap, "Sent", account.sent_mailbox)
            topic, fix = "mailbox", "set mailbox to a folder that exists, or leave it out for INBOX"
            mails = await _recent(imap, account, token)
    except TransportError as error:
        if isinstance(error, Refusal) and error.is_temporary:
            fix = "the server is busy, or has too many of this user's connections: try again later"
        elif isinstance(error, FetchFailed):
            fix = "see the server's log: it may not be allowed to read its mail files"
        yield failure(topic, error, key="imap_url", otherwise=fix)
        return
    for finding in await asyncio.to_thread(lambda: list(check_senders(mails, account))):
        yield finding


def _login_fix(account: EmailSettings) -> str:
    if account.oauth_token_url:
        return "give the OAuth client access to this mailbox, and see to oauth_scope and username"
    return "correct password or username; most hosted providers want an app password"


def _abilities(imap: Imap, account: EmailSettings) -> Iterator[Finding]:
    if "IDLE" in imap.capabilities:
        yield Finding("ok", "IDLE", "new mail is pushed")
    else:
        detail = f"the server has no IDLE, so new mail waits up to {account.poll_seconds:g} s"
        yield Finding("warning", "IDLE", detail, "turn IDLE on there, or lower poll_seconds")
    if account.session_keying == "gmail_thread_id" and "X-GM-EXT-1" not in imap.capabilities:
        detail = "the server has no Gmail thread ids"
        yield Finding("warning", "session_keying", detail, 'set session_keying = "thread"')


async def _folder(imap: Imap, use: SpecialUse, setting: str | None) -> Finding:
    folder, topic = Folder(use, setting), f"{use.lower()} folder"
    name = one_line(decode_mailbox(await folder.name(imap)), 200)
    if await folder.status(imap):
        return Finding("ok", topic, name)
    fix = f"if your mail programs use another folder, set {use.lower()}_mailbox"
    return Finding("warning", topic, f"there is none yet, so {name} will be used", fix)


async def _recent(imap: Imap, account: EmailSettings, token: str | None) -> list[Mail]:
    async def log_in_again() -> Imap:
        spare = await spares.enter_async_context(_connected(account))
        await spare.log_in(account.login, password=account.password, token=token)
        return spare

    async with AsyncExitStack() as spares:
        mailbox = Mailbox(account.mailbox, imap, log_in_again)
        await mailbox.open()
        uids = (await mailbox.search("ALL"))[-RECENT_MAILS:]
        fetched = await mailbox.fetch_readable(uids, f"BODY.PEEK[HEADER]<0.{MAX_HEADER_BYTES}>")
    if uids and not fetched:
        raise FetchFailed(f"the server cannot hand over any of the last {len(uids)} mails")
    mails = [read_headers_only(item.data, "only its headers were fetched") for item in fetched]
    return [mail for mail in mails if not account.is_own(mail.sender)]


async def _smtp(account: EmailSettings, tokens: Tokens | None) -> Finding:
    try:
        smtp = await open_smtp(account, tokens)
    except TransportError as error:
        refused = any(isinstance(e, aiosmtplib.SMTPAuthenticationError) for e in causes(error))
        fix = _login_fix(account) if refused else _SCHEMES.format("smtp", 465, 587)
        return failure("SMTP", error, key="smtp_url", otherwise=fix)
    with closing(smtp):
        has_login = bool(tokens) or smtp.supports_extension("auth")
        sender = on_the_wire(account.address)
        try:
            # With no recipient and no data, this is no mail.
            await smtp.mail(sender, options=["SMTPUTF8"] * (not sender.isascii()), encoding="utf-8")
        except aiosmtplib.SMTPException as error:
            fix = f"let {account.login} send as {account.address}, or correct address"
            return failure("SMTP", error, key="smtp_url", otherwise=fix)
    if not has_login:
        fix = "unless it relays for this machine, set smtp_url to its submission port, 465 or 587"
        return Finding("warning", "SMTP", "the server offers no login", fix)
    return Finding("ok", "SMTP", f"logged in as {account.login}")
