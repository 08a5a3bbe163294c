"""The sent folder, read for what people send from the mailbox. It has a position of its own.

Mail that was there at the first start is passed over by its UID. Where UIDs say nothing, because the
folder is new or was rebuilt, or old mail is moved into it, dates decide.
"""

import logging
import re
from collections.abc import AsyncIterator
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import format_datetime

from attrs import asdict, evolve, field, frozen

from threadwise.adapters.email import responses
from threadwise.adapters.email.downloads import download, thread_item
from threadwise.adapters.email.folders import Folder, Status
from threadwise.adapters.email.imap import Imap
from threadwise.adapters.email.mailbox import FetchFailed, Mailbox, portions
from threadwise.adapters.email.reading import read_headers_only
from threadwise.adapters.email.responses import Fetched
from threadwise.adapters.email.settings import EmailSettings
from threadwise.domain.email import parking
from threadwise.domain.email.catch_up import may_be_news
from threadwise.domain.email.mail import Mail
from threadwise.domain.email.parking import Parked
from threadwise.domain.inputs.wire import Json
from threadwise.ports.clock import Clock

logger = logging.getLogger(__name__)

_LISTING = "INTERNALDATE BODY.PEEK[HEADER.FIELDS (AUTO-SUBMITTED DATE)]<0.4096>"
_BY_A_MACHINE = re.compile(rb"^auto-submitted:\s*auto-", re.IGNORECASE | re.MULTILINE)
_CLOCK_SKEW_SECONDS = 300
_DAY_SECONDS = 86_400
_MAX_OWN_COPIES = 1_000


@frozen(kw_only=True)
class _Position:
    name: str | None = None
    """None until the folder has been seen."""
    validity: int = 0
    uid: int = 0
    since: float
    """Older mail is no news."""
    moved_at: float
    parked: list[int] = field(factory=list)


class SentFolder:
    """It outlives a connection."""

    def __init__(self, account: EmailSettings, clock: Clock) -> None:
        self.folder = Folder("Sent", account.sent_mailbox)
        self._account = account
        self._clock = clock
        self._at = _Position(since=0, moved_at=0)
        self._lot: dict[int, Parked] = {}
        self._own_copies: list[tuple[int, int]] = []

    @property
    def position(self) -> Json:
        return asdict(evolve(self._at, parked=sorted(self._lot)))

    async def save_copy(self, imap: Imap, mail: bytes) -> None:
        if place := responses.appended(await self.folder.append(imap, "(\\Seen)", mail)):
            self._own_copies = [*self._own_copies[-_MAX_OWN_COPIES:], place]

    def resume(self, position: Json | None) -> None:
        now = self._clock.now()
        from_now = _Position(since=now - _CLOCK_SKEW_SECONDS, moved_at=now)
        self._at = _Position(**position) if position else from_now
        self._lot = {uid: self._lot.get(uid, Parked()) for uid in self._at.parked}

    async def pass_over_backlog(self, inbox: Mailbox) -> None:
        if status := await self._status(inbox):
            self._at = evolve(
                self._at, name=status.name, validity=status.validity, uid=status.next_uid - 1
            )

    async def news(self, inbox: Mailbox, looked_at: float) -> AsyncIterator[Mail]:
        """`position` is past each mail as it is yielded. A gateway last ran at `looked_at`."""
        if (status := await self._status(inbox)) is None:
            return
        if (status.name, status.validity) != (self._at.name, self._at.validity):
            self._start_over(status, looked_at)
        mailbox = inbox.beside(status.name, status.validity)
        uids = parking.due(self._lot, self._clock.now()) + await self._new_uids(mailbox, status)
        for portion in portions(uids):
            listing, listed = f"{thread_item(mailbox)} {_LISTING}", {}
            with suppress(FetchFailed):  # then each is listed by itself
                listed = await mailbox.fetch(portion, listing)
            for uid in portion:
                mail = await self._try(mailbox, uid, listed.get(uid), listing)
                self._at = evolve(self._at, uid=max(uid, self._at.uid))
                if mail:
                    yield mail
        if uids or self._at.uid < status.next_uid - 1:
            last = max(self._at.uid, status.next_uid - 1)
            self._at = evolve(self._at, uid=last, moved_at=self._clock.now())

    async def _status(self, inbox: Mailbox) -> Status | None:
        status = await self.folder.status(await inbox.connection())
        return None if status and inbox.is_called(status.name) else status

    def _start_over(self, status: Status, looked_at: float) -> None:
        at = self._at
        since = at.moved_at if at.name else max(at.since, looked_at - _CLOCK_SKEW_SECONDS)
        self._at = evolve(at, name=status.name, validity=status.validity, uid=0, since=since)
        self._lot = {}

    async def _new_uids(self, mailbox: Mailbox, status: Status) -> list[int]:
        last, own = self._at.uid, set(self._own_copies)
        if all((status.validity, uid) in own for uid in range(last + 1, status.next_uid)):
            return []
        # SINCE goes by days, in the server's time zone.
        day = format_datetime(datetime.fromtimestamp(self._at.since - _DAY_SECONDS, UTC))
        found = await mailbox.search("UID", f"{last + 1}:*", "SINCE", "-".join(day.split()[1:4]))
        return [uid for uid in found if uid > last]

    async def _try(
        self, mailbox: Mailbox, uid: int, listed: Fetched | None, listing: str
    ) -> Mail | None:
        try:
            item = listed or await mailbox.fetch_one(uid, listing)
            got = None
            if item and self._is_news(item):
                got = await download(mailbox, item, self._account, verifying=False)
        except FetchFailed as error:
            self._lot[uid] = parking.after_failure(
                self._lot.get(uid, Parked()), self._clock.now(), later_mail_was_read=True
            )
            logger.warning("the sent mail with UID %d cannot be fetched for now: %s", uid, error)
            return None
        self._lot.pop(uid, None)
        return evolve(got.mail, is_from_sent_folder=True) if got else None

    def _is_news(self, item: Fetched) -> bool:
        date = read_headers_only(item.data, "").date
        return not _BY_A_MACHINE.search(item.data) and may_be_news(
            item.arrived_at, date, since=self._at.since, backlog_until=0
        )
