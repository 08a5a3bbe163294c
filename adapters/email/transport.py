"""The transport port for mail: IMAP in, SMTP out."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import closing
from functools import partial

from threadwise.adapters.email.composing import compose
from threadwise.adapters.email.draft_notes import DraftNotes
from threadwise.adapters.email.drafts import Drafts
from threadwise.adapters.email.imap import Imap, Refusal
from threadwise.adapters.email.inbox import Inbox
from threadwise.adapters.email.mailbox import Mailbox
from threadwise.adapters.email.oauth import Tokens
from threadwise.adapters.email.outgoing import Outgoing
from threadwise.adapters.email.sent import SentFolder
from threadwise.adapters.email.settings import EmailSettings, Server
from threadwise.adapters.email.smtp import STOPPING, Submission
from threadwise.adapters.email.smtp_data import LastDots
from threadwise.adapters.email.vanishing import DraftWatch
from threadwise.adapters.tls import tls_context
from threadwise.domain.delivery.steps import Action, Outcome, Step
from threadwise.domain.email.deciders import decider
from threadwise.domain.email.mail import Mail
from threadwise.domain.email.parking import Parked
from threadwise.domain.email.rules import EmailRules
from threadwise.domain.inputs.wire import Json
from threadwise.domain.jobs.sequels import Decider
from threadwise.ports.clock import Clock
from threadwise.ports.transport import AccountRefused, Batch, TransportError, Vault

logger = logging.getLogger(__name__)

_SERVERS_THAT_KEEP_A_COPY = (".gmail.com", ".office365.com", ".outlook.com")
_SMTP_CONNECTIONS = 3  # Microsoft 365 allows no more
_LAST_COPIES_SECONDS = 3


class EmailTransport:
    def __init__(self, account: EmailSettings, vault: Vault, clock: Clock) -> None:
        self._account = account
        self._vault = vault
        self._clock = clock
        self._tokens = Tokens(account, vault, clock) if account.oauth_token_url else None
        self._imap: Imap | None = None
        self._parked: dict[int, Parked] = {}
        self._last_dots = LastDots()
        self._submissions = asyncio.Semaphore(_SMTP_CONNECTIONS)
        self._copies: set[asyncio.Task[None]] = set()
        self._copying = asyncio.Lock()
        self._sent = SentFolder(account, clock)
        self._draft_notes = DraftNotes(vault)
        self._drafts = Drafts(account, self._sent.folder, self._draft_notes, self._log_in)

    async def connect(self) -> EmailRules:
        account = self._account
        imap = await self._replace_imap()
        if account.session_keying == "gmail_thread_id" and "X-GM-EXT-1" not in imap.capabilities:
            logger.warning(
                '%s has no Gmail thread ids, so session_keying acts as "thread"', account.imap_url
            )
        mailbox = Mailbox(account.mailbox, imap, self._replace_imap)
        watch = DraftWatch(mailbox, self._drafts.folder, self._draft_notes)
        drafts = watch if account.review == "drafts" else None
        outgoing = Outgoing(mailbox, self._sent, drafts, account, self._clock)
        self._inbox = Inbox(mailbox, outgoing, account, self._vault, self._clock, self._parked)
        return EmailRules(account)

    async def _replace_imap(self) -> Imap:
        if self._imap:
            self._imap.close()
        imap = self._imap = Imap(self._account.timeout_seconds)
        await self._log_in(imap)
        return imap

    async def _log_in(self, imap: Imap) -> None:
        account = self._account
        token = await self._tokens.get() if self._tokens else None
        await imap.open(
            Server.at(account.imap_url),
            tls_context(account.ca_file),
            allow_cleartext=account.allow_cleartext,
        )
        try:
            await imap.log_in(account.login, password=account.password, token=token)
        except Refusal as refusal:
            if self._tokens:
                self._tokens.discard()
            if refusal.is_temporary:
                raise
            raise AccountRefused(f"the login of {account.login} was refused: {refusal}") from None

    def receive(self, cursor: Json | None) -> AsyncGenerator[Batch[Mail]]:
        return self._inbox.batches(cursor)

    async def identify(self, entry: str, address: Json) -> Decider | None:
        return decider(entry, address)

    async def perform(self, step: Step) -> Outcome:
        return await self.perform_announced(step, partial(asyncio.sleep, 0))

    async def wind_down(self) -> None:
        await self._last_dots.wind_down()

    async def perform_announced(
        self, step: Step, announce: Callable[[], Awaitable[None]]
    ) -> Outcome:
        if step.envelope.get("is_draft") or step.action is Action.DELETE:
            return await self._drafts.perform(step)
        async with self._submissions:
            if self._last_dots.is_closed:
                return STOPPING
            mail = await asyncio.to_thread(compose, step, self._account)
            submission = Submission(step, mail, self._account, self._clock)
            outcome = await submission.run(self._tokens, self._last_dots, announce)
        if submission.reached and not step.progress and self._imap and self._needs_copy(self._imap):
            # Aside, so that the receipt is stored at once: until then a crash would repeat the mail.
            copy = asyncio.create_task(self._save_copy(self._imap, mail))
            self._copies.add(copy)
            copy.add_done_callback(self._copies.discard)
        return outcome

    async def close(self) -> None:
        if self._copies:
            await asyncio.wait(self._copies, timeout=_LAST_COPIES_SECONDS)
        for copy in self._copies:
            logger.warning("a mail was sent, but its copy was not saved: the gateway is stopping")
            copy.cancel()
        if self._imap:
            self._imap.close()
        await asyncio.gather(*self._copies, return_exceptions=True)

    def _needs_copy(self, imap: Imap) -> bool:
        if self._account.save_sent is not None:
            return self._account.save_sent
        host = Server.at(self._account.smtp_url).host
        return "X-GM-EXT-1" not in imap.capabilities and not host.endswith(
            _SERVERS_THAT_KEEP_A_COPY
        )

    async def _save_copy(self, imap: Imap, mail: bytes) -> None:
        try:
            async with self._copying:
                if not imap.is_lost:
                    return await self._sent.save_copy(imap, mail)
                # A gateway that stands by does not watch its connection.
                with closing(Imap(self._account.timeout_seconds)) as spare:
                    await self._log_in(spare)
                    await self._sent.save_copy(spare, mail)
        except TransportError as error:
            logger.warning("a mail was sent, but its copy was not saved: %s", error)
        return None
