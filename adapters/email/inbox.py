"""The mailbox as a queue of (UIDVALIDITY, UID). Reading marks nothing.

When UIDVALIDITY changes, the mailbox is read again from the start. Mail that was stored before is
known by its content. Passed over are the backlog from before the first start, known by its headers,
and mail from more than a week before the mailbox was last read.

The cursor holds `mailbox`, `validity`, `uid`, `read_at`, the `parked` mails that could not be
fetched; and while reading again, `rescan`.
"""

import asyncio
import logging
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from hashlib import sha256

from attrs import evolve

from threadwise.adapters.email import responses
from threadwise.adapters.email.imap import Imap, Refusal, quoted
from threadwise.adapters.email.reading import MAX_HEADER_BYTES, read, read_headers_only
from threadwise.adapters.email.responses import Fetched
from threadwise.adapters.email.settings import EmailSettings
from threadwise.domain.email.catch_up import RESCAN_SECONDS, may_be_news
from threadwise.domain.email.mail import Mail
from threadwise.domain.inputs.wire import Json
from threadwise.ports.clock import Clock
from threadwise.ports.transport import AccountRefused, Batch, TransportError, Vault

logger = logging.getLogger(__name__)

BACKLOG_KNOWN_BY_HEADERS = 2_000
_FETCHED_AT_ONCE = 100
_DOWNLOAD_TRIES = 3
_PARKED_SECONDS = 3600
_BATCH_BYTES = 4 * 2**20
_IDENTIFYING = "INTERNALDATE BODY.PEEK[HEADER.FIELDS (MESSAGE-ID DATE FROM SUBJECT)]<0.4096>"

Tries = dict[int, tuple[int, float]]
"""For each UID whose download failed: how often, and when last. It outlives a connection."""


class Inbox:
    def __init__(
        self, imap: Imap, account: EmailSettings, vault: Vault, clock: Clock, tries: Tries
    ) -> None:
        self._imap = imap
        self._tries = tries
        self._account = account
        self._vault = vault
        self._clock = clock

    async def batches(self, cursor: Json | None) -> AsyncGenerator[Batch[Mail]]:
        cursor = await self._open(cursor)
        yield Batch([], cursor)
        imap, account = self._imap, self._account
        while True:
            # Dovecot finds only the mail that it has announced, and NOOP makes it announce.
            await imap.command("NOOP")
            imap.take_news()
            found = responses.uids(await imap.command("SEARCH", "UID", f"{cursor['uid'] + 1}:*"))
            new = [uid for uid in found if uid > cursor["uid"]]  # n:* always matches the last mail
            due = [uid for uid in cursor["parked"] if not self._is_parked(uid)] + new
            parking = [uid for uid in new if self._is_parked(uid)]
            for uid in parking:
                logger.error(
                    "the mail with UID %d cannot be fetched; it is tried again hourly", uid
                )
            async for mails, reached in self._read(due, cursor.get("rescan")):
                parked = {uid for uid in cursor["parked"] if uid > reached or uid not in due}
                cursor = cursor | {
                    "uid": max(reached, cursor["uid"]),
                    "parked": sorted(parked.union(parking)),
                }
                yield Batch(mails, cursor)
            if cursor.get("rescan") or self._clock.now() - cursor["read_at"] > 60:
                cursor = cursor | {"rescan": None, "read_at": self._clock.now()}
                yield Batch([], cursor)
            if not new:
                await imap.wait_for_news(
                    account.recheck_seconds if "IDLE" in imap.capabilities else account.poll_seconds
                )

    def _is_parked(self, uid: int) -> bool:
        tries, last = self._tries.get(uid, (0, 0))
        return tries >= _DOWNLOAD_TRIES and self._clock.now() - last < _PARKED_SECONDS

    async def _open(self, cursor: Json | None) -> Json:
        account = self._account
        try:
            opened = await self._imap.command(
                "EXAMINE", quoted(responses.encode_mailbox(account.mailbox))
            )
        except Refusal as refusal:
            raise AccountRefused(f"cannot open the mailbox {account.mailbox}: {refusal}") from None
        if (validity := responses.number_after(b"UIDVALIDITY", opened)) is None:
            raise TransportError("the IMAP server gave no UIDVALIDITY")
        mailbox = f"{account.address.lower()} {account.mailbox}"
        if cursor is None or cursor["mailbox"] != mailbox:
            uid = await self._note_backlog()
            return {
                "mailbox": mailbox,
                "validity": validity,
                "parked": [],
                "uid": uid,
                "read_at": self._clock.now(),
            }
        if cursor["validity"] != validity:
            self._tries.clear()
            logger.warning("UIDVALIDITY of %s changed, so it is read again", account.mailbox)
            return cursor | {
                "validity": validity,
                "uid": 0,
                "parked": [],
                "rescan": cursor["read_at"] - RESCAN_SECONDS,
            }
        return cursor

    async def _note_backlog(self) -> int:
        """Returns the last UID."""
        uids = responses.uids(await self._imap.command("SEARCH", "ALL"))
        newest = [
            item async for item in self._fetch(uids[-BACKLOG_KNOWN_BY_HEADERS:], _IDENTIFYING)
        ]
        older_until = (
            newest[0].arrived_at if newest and len(uids) > BACKLOG_KNOWN_BY_HEADERS else None
        )
        backlog = {
            "headers": [_identity(item) for item in newest],
            "until": min(older_until or 0, self._clock.now()),
        }
        await self._vault.save("backlog", backlog)
        return max(uids, default=0)

    async def _read(
        self, uids: list[int], rescan_from: float | None
    ) -> AsyncIterator[tuple[list[Mail], int]]:
        """Mails, a few megabytes at a time, with the UID that they reach."""
        wanted = await self._not_backlog(uids, rescan_from) if rescan_from else uids
        wanted = [uid for uid in wanted if not self._is_parked(uid)]
        mails, size = [], 0
        gmail = "X-GM-THRID" if "X-GM-EXT-1" in self._imap.capabilities else ""
        async for item in self._fetch(wanted, gmail):
            if mail := await self._download(item):
                mails.append(evolve(mail, gmail_thread=item.gmail_thread))
                size += item.size
            if size > _BATCH_BYTES or len(mails) == _FETCHED_AT_ONCE:
                yield mails, item.uid
                mails, size = [], 0
        if uids:
            yield mails, uids[-1]

    async def _not_backlog(self, uids: list[int], since: float) -> list[int]:
        backlog = await self._vault.load("backlog")
        known = set(backlog["headers"])
        return [
            item.uid
            async for item in self._fetch(uids, _IDENTIFYING)
            if _identity(item) not in known
            and may_be_news(
                item.arrived_at,
                read_headers_only(item.data, "").date,
                since=since,
                backlog_until=backlog["until"],
            )
        ]

    async def _download(self, item: Fetched) -> Mail | None:
        """None if it was deleted meanwhile."""
        limit = self._account.max_mail_bytes
        # Exchange only estimates sizes, so the download has its own bound.
        section = f"HEADER]<0.{MAX_HEADER_BYTES}>" if item.size > limit else f"]<0.{limit + 1}>"
        # Counted beforehand: Dovecot hangs up over a mail that it cannot read.
        self._tries[item.uid] = (self._tries.get(item.uid, (0, 0))[0] + 1, self._clock.now())
        bodies = [body.data async for body in self._fetch([item.uid], f"BODY.PEEK[{section}")]
        del self._tries[item.uid]
        if not bodies:
            return None
        if max(item.size, len(bodies[0])) > limit:
            return read_headers_only(bodies[0], f"it is larger than {limit:,} bytes")
        return await asyncio.to_thread(read, bodies[0])

    async def _fetch(self, uids: Sequence[int], items: str) -> AsyncIterator[Fetched]:
        for start in range(0, len(uids), _FETCHED_AT_ONCE):
            some = uids[start : start + _FETCHED_AT_ONCE]
            wanted = f"({f'UID RFC822.SIZE {items}'.strip()})"
            for item in responses.fetched(
                await self._imap.command("FETCH", ",".join(map(str, some)), wanted)
            ):
                yield item


def _identity(item: Fetched) -> str:
    """A move to another server may change a mail's size, so that counts only without an id."""
    size = b"" if b"message-id:" in item.data.lower() else b"%d" % item.size
    return sha256(b" ".join([size, *sorted(item.data.split())])).hexdigest()[:16]
