"""The mailbox as a queue of (UIDVALIDITY, UID). Reading marks nothing.

When UIDVALIDITY changes, the mailbox is read again from the start. Mail that was stored before is
known by its content. Passed over are the backlog from before the first start, known by its headers,
and mail from more than a week before the mailbox was last read.

The cursor holds `mailbox`, `validity`, `uid`, `read_at`, the `parked` mails that could not be
fetched; while reading again, `rescan`; and after that, for the mails that it parked, `rescanned`.
`sent` is the position in the sent folder.
"""

import logging
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import suppress
from math import inf

from attrs import frozen

from threadwise.adapters.email.backlog import IDENTIFYING, Backlog, note_backlog
from threadwise.adapters.email.dkim import DnsFailed
from threadwise.adapters.email.downloads import Download, download, thread_item
from threadwise.adapters.email.mailbox import FetchFailed, Mailbox, portions
from threadwise.adapters.email.outgoing import Outgoing
from threadwise.adapters.email.responses import Fetched
from threadwise.adapters.email.settings import EmailSettings
from threadwise.domain.email import parking
from threadwise.domain.email.catch_up import RESCAN_SECONDS
from threadwise.domain.email.mail import Mail
from threadwise.domain.email.parking import Parked
from threadwise.domain.inputs.wire import Json
from threadwise.ports.clock import Clock
from threadwise.ports.transport import Batch, Vault

logger = logging.getLogger(__name__)

_BATCH_BYTES = 4 * 2**20


@frozen
class _Failure:
    error: str
    later_mail_was_read: bool


_Result = Download | _Failure | None
"""None if the mail was deleted, or is no news."""


class Inbox:
    def __init__(
        self,
        mailbox: Mailbox,
        outgoing: Outgoing,
        account: EmailSettings,
        vault: Vault,
        clock: Clock,
        lot: dict[int, Parked],
    ) -> None:
        """`lot` has the parked mails by UID. It outlives a connection."""
        self._mailbox = mailbox
        self._outgoing = outgoing
        self._lot = lot
        self._account = account
        self._vault = vault
        self._clock = clock
        self._cursor: Json = {}
        self._backlog: Backlog | None = None
        self._last_uid: float = inf
        """Of the mail that is known to be waiting."""

    async def batches(self, cursor: Json | None) -> AsyncGenerator[Batch[Mail]]:
        self._cursor = await self._open(cursor)
        parked = {uid: self._lot.get(uid, Parked()) for uid in self._cursor["parked"]}
        self._lot.clear()
        self._lot.update(parked)
        await self._outgoing.resume(self._cursor.get("sent"))
        yield self._batch([])
        while True:
            new, due = await self._new_uids(), parking.due(self._lot, self._clock.now())
            # Only now, so that whatever was sent before one of these arrived is known before it.
            looked_at = self._cursor["read_at"]
            async for mail in self._outgoing.news(looked_at, inbox_has_news=bool(due or new)):
                yield self._batch([mail])
            was_behind, self._last_uid = self._is_behind, max(new, default=0)
            if was_behind and not new:
                yield self._batch([])
            for portion in portions(due + new):
                async for batch in self._read(portion):
                    yield batch
            if since := self._cursor.get("rescan"):
                rescanned = {"since": since, "uid": self._cursor["uid"]}
                yield self._batch([], rescan=None, rescanned=rescanned, read_at=self._clock.now())
            elif self._clock.now() - self._cursor["read_at"] > 60:
                yield self._batch([], read_at=self._clock.now())
            if not new:
                await self._wait()

    def _batch(self, events: list[Mail], **changes: object) -> Batch[Mail]:
        changes |= {"parked": sorted(self._lot), "sent": self._outgoing.position}
        self._cursor = self._cursor | changes
        return Batch(events, self._cursor, self._is_behind)

    @property
    def _is_behind(self) -> bool:
        return bool(self._cursor["uid"] < self._last_uid)

    async def _open(self, cursor: Json | None) -> Json:
        account = self._account
        await self._mailbox.open()
        mailbox, validity = f"{account.address.lower()} {account.mailbox}", self._mailbox.validity
        if cursor is None or cursor["mailbox"] != mailbox:
            return {
                "mailbox": mailbox,
                "validity": validity,
                "parked": [],
                "uid": await note_backlog(self._mailbox, self._vault, self._clock.now()),
                "read_at": self._clock.now(),
            }
        if cursor["validity"] != validity:
            logger.warning("UIDVALIDITY of %s changed, so it is read again", account.mailbox)
            return cursor | {
                "validity": validity,
                "uid": 0,
                "parked": [],
                "rescan": cursor["read_at"] - RESCAN_SECONDS,
            }
        return cursor

    async def _new_uids(self) -> list[int]:
        # Dovecot finds only the mail that it has announced, and NOOP makes it announce.
        await self._mailbox.command("NOOP")
        self._mailbox.imap.take_news()
        last = self._cursor["uid"]
        found = await self._mailbox.search("UID", f"{last + 1}:*")
        return [uid for uid in found if uid > last]  # n:* always matches the last mail

    async def _wait(self) -> None:
        await self._mailbox.make_current()  # which counts as news, if another folder was open
        imap, account, now = self._mailbox.imap, self._account, self._clock.now()
        seconds = account.recheck_seconds if "IDLE" in imap.capabilities else account.poll_seconds
        due_at = min([self._outgoing.due_at, *(parked.due_at for parked in self._lot.values())])
        await imap.wait_for_news(min(seconds, due_at - now))

    async def _read(self, uids: Sequence[int]) -> AsyncIterator[Batch[Mail]]:
        """A few megabytes at a time. A failure is stored at once, since a login may follow."""
        events: list[Mail] = []
        size = 0
        async for uid, result in self._try_in_order(uids):
            self._cursor = self._cursor | {"uid": max(uid, self._cursor["uid"])}
            if isinstance(result, _Failure):
                events += self._park(uid, result)
            else:
                self._lot.pop(uid, None)
                events += [result.mail] if result else []
                size += result.size if result else 0
            if size > _BATCH_BYTES or uid in self._lot or uid == uids[-1]:
                yield self._batch(events)
                events, size = [], 0

    async def _try_in_order(self, uids: Sequence[int]) -> AsyncIterator[tuple[int, _Result]]:
        listed: dict[int, Fetched] = {}
        if len(uids) > 1:
            with suppress(FetchFailed):  # then each is listed by itself
                listed = await self._mailbox.fetch(uids, self._listing(uids[0]))
        for uid in uids:
            result = await self._try(uid, listed.get(uid))
            if isinstance(result, Download):
                for earlier in parking.to_try_before(uid, self._lot):
                    yield earlier, await self._try(earlier, None, later_mail_was_read=True)
            yield uid, result

    async def _try(
        self, uid: int, listed: Fetched | None, *, later_mail_was_read: bool = False
    ) -> _Result:
        try:
            item = listed or await self._mailbox.fetch_one(uid, self._listing(uid))
            if not (item and await self._is_news(item)):
                return None
            return await download(self._mailbox, item, self._account, verifying=True)
        except (FetchFailed, DnsFailed) as error:
            return _Failure(str(error), later_mail_was_read)

    def _park(self, uid: int, failure: _Failure) -> list[Mail]:
        parked = self._lot[uid] = parking.after_failure(
            self._lot.get(uid, Parked()),
            self._clock.now(),
            later_mail_was_read=failure.later_mail_was_read,
        )
        level = logging.ERROR if parked.is_to_be_reported else logging.INFO
        logger.log(level, "the mail with UID %d cannot be fetched for now: %s", uid, failure.error)
        report = Mail(unfetched=f"{self._mailbox.validity}:{uid}")
        return [report] if parked.is_to_be_reported else []

    def _listing(self, uid: int) -> str:
        """What to ask of a mail before its download."""
        gmail = thread_item(self._mailbox)
        return f"{gmail} {IDENTIFYING}" if self._rescan_from(uid) else gmail

    def _rescan_from(self, uid: int) -> float | None:
        """None, unless the mail was there when the mailbox was read again."""
        earlier = self._cursor.get("rescanned")
        since: float | None = earlier["since"] if earlier and uid <= earlier["uid"] else None
        return self._cursor.get("rescan") or since

    async def _is_news(self, item: Fetched) -> bool:
        if not (since := self._rescan_from(item.uid)):
            return True
        self._backlog = self._backlog or await Backlog.load(self._vault)
        return self._backlog.lets_through(item, since)
