"""When the sent and drafts folders are looked at, on the inbox's connection.

A fault there never holds up the inbox: after a second try, the folder is left alone for a minute.
"""

import logging
from collections.abc import AsyncIterator

from threadwise.adapters.email.mailbox import Mailbox
from threadwise.adapters.email.sent import SentFolder
from threadwise.adapters.email.settings import EmailSettings
from threadwise.adapters.email.vanishing import DraftWatch
from threadwise.domain.email.mail import Mail
from threadwise.domain.inputs.wire import Json
from threadwise.ports.clock import Clock
from threadwise.ports.transport import TransportError

logger = logging.getLogger(__name__)

_REST_SECONDS = 60


class Outgoing:
    def __init__(
        self,
        inbox: Mailbox,
        sent: SentFolder,
        drafts: DraftWatch | None,
        account: EmailSettings,
        clock: Clock,
    ) -> None:
        self.due_at = 0.0
        self._inbox = inbox
        self._sent = sent
        self._drafts = drafts
        self._clock = clock
        is_attentive = account.review != "off" or account.staff
        self._seconds = account.poll_seconds if is_attentive else account.recheck_seconds
        self._rests_until = {"sent": 0.0, "drafts": 0.0}

    @property
    def position(self) -> Json:
        return self._sent.position

    async def resume(self, position: Json | None) -> None:
        self._sent.resume(position)
        if position is None:
            try:
                await self._sent.pass_over_backlog(self._inbox)
            except TransportError as error:
                self._fail("sent", error, rest_seconds=0)

    async def news(self, looked_at: float, *, inbox_has_news: bool) -> AsyncIterator[Mail]:
        is_due = self._clock.now() >= self.due_at
        if not (is_due or inbox_has_news):
            return
        vanished = await self._vanished() if is_due else []
        for rest_seconds in (0, _REST_SECONDS):
            if self._is_resting("sent"):
                break
            try:
                async for mail in self._sent.news(self._inbox, looked_at):
                    yield mail
                break
            except TransportError as error:
                self._fail("sent", error, rest_seconds)
        if self._drafts and not self._is_resting("sent"):
            for message_id in vanished:
                yield Mail(vanished_draft=message_id)
                await self._drafts.forget(message_id)
        if is_due:
            self.due_at = self._clock.now() + self._seconds

    async def _vanished(self) -> list[str]:
        if self._drafts and not self._is_resting("drafts"):
            try:
                return await self._drafts.vanished()
            except TransportError as error:
                self._fail("drafts", error, _REST_SECONDS)
        return []

    def _is_resting(self, folder: str) -> bool:
        return self._clock.now() < self._rests_until[folder]

    def _fail(self, folder: str, error: TransportError, rest_seconds: float) -> None:
        logger.warning("the %s folder cannot be read for now: %s", folder, error)
        self._inbox.recover_from(error)
        self._rests_until[folder] = self._clock.now() + rest_seconds
