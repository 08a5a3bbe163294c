"""Putting a draft into the drafts folder once, and taking it out again.

Before an APPEND, the folder's next UID is noted. A repeat looks at the UIDs given out since: if one
is the draft's, or is gone, the draft has been there, and a person may have sent or deleted it.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import closing

from threadwise.adapters.email import responses
from threadwise.adapters.email.composing import compose
from threadwise.adapters.email.draft_notes import DraftNotes
from threadwise.adapters.email.folders import Folder, Status
from threadwise.adapters.email.imap import Imap, Refusal, quoted
from threadwise.adapters.email.settings import EmailSettings
from threadwise.domain.delivery.steps import (
    Action,
    Delivered,
    NotSent,
    Outcome,
    Rejected,
    Step,
    Unknown,
)
from threadwise.ports.transport import TransportError

_MAY_HAVE_BEEN_THERE = "a draft was removed while this one's fate was unknown; it is not put again"


class Drafts:
    """Each step has a connection of its own, one at a time, so the inbox's stays read-only."""

    def __init__(
        self,
        account: EmailSettings,
        sent: Folder,
        notes: DraftNotes,
        log_in: Callable[[Imap], Awaitable[None]],
    ) -> None:
        self.folder = Folder("Drafts", account.drafts_mailbox)
        self._account = account
        self._sent = sent
        self._notes = notes
        self._log_in = log_in
        self._one_at_a_time = asyncio.Lock()

    async def perform(self, step: Step) -> Outcome:
        async with self._one_at_a_time:
            with closing(Imap(self._account.timeout_seconds)) as imap:
                try:
                    await self._log_in(imap)
                except TransportError as error:
                    return NotSent(str(error))
                try:
                    if step.action is Action.DELETE:
                        return await self._remove(imap, str(step.message_id))
                    return await self._put(imap, step)
                except Refusal as refusal:
                    passes = refusal.is_temporary or "[OVERQUOTA]" in str(refusal)
                    return (NotSent if passes else Rejected)(f"the drafts folder: {refusal}")
                except TransportError as error:
                    return Unknown(str(error))

    async def _put(self, imap: Imap, step: Step) -> Delivered:
        message_id = step.envelope["message_id"]
        status = await self.folder.status_once_made(imap)
        receipt = await self._earlier_try(imap, message_id, status) if step.tries else None
        if receipt is None:
            mail = await asyncio.to_thread(compose, step, self._account)
            await self._notes.note_try(message_id, status)
            try:
                await imap.command("APPEND", quoted(status.name), "(\\Draft \\Seen)", literal=mail)
            except Refusal:
                await self._notes.note_try(message_id, None)
                raise
        await self._notes.watch(message_id, step.envelope["in_reply_to"])
        return receipt or Delivered(message_id)

    async def _earlier_try(self, imap: Imap, message_id: str, now: Status) -> Delivered | None:
        if (then := await self._notes.last_try(message_id)) is None:
            return None
        if await _holds(imap, now, message_id):
            return Delivered(message_id)
        if (then.name, then.validity) != (now.name, now.validity):
            sent = await self._sent.status(imap)
            return Delivered(message_id) if sent and await _holds(imap, sent, message_id) else None
        given_out = range(then.next_uid, now.next_uid)
        left = responses.uids(await imap.command("SEARCH", "UID", f"{then.next_uid}:*"))
        is_one_gone = sum(uid in given_out for uid in left) < len(given_out)
        return Delivered(message_id, _MAY_HAVE_BEEN_THERE) if is_one_gone else None

    async def _remove(self, imap: Imap, message_id: str) -> Delivered:
        if status := await self.folder.status(imap):
            await imap.command("SELECT", quoted(status.name))
            for uid in map(str, await _find(imap, message_id)):
                await imap.command("STORE", uid, "+FLAGS.SILENT", "(\\Deleted)")
                # Without UIDPLUS it stays, flagged: EXPUNGE would take all that anyone has flagged.
                if "UIDPLUS" in imap.capabilities:
                    await imap.command("EXPUNGE", uid)
        await self._notes.unwatch(message_id)
        return Delivered(message_id)


async def _holds(imap: Imap, folder: Status, message_id: str) -> bool:
    await imap.command("EXAMINE", quoted(folder.name))
    return bool(await _find(imap, message_id))


async def _find(imap: Imap, message_id: str) -> Sequence[int]:
    """Some servers search by words, so what they find is checked."""
    found = []
    search = await imap.command("SEARCH", "HEADER", "Message-ID", quoted(message_id))
    for uid in responses.uids(search):
        items = "(UID RFC822.SIZE BODY.PEEK[HEADER.FIELDS (MESSAGE-ID)]<0.4096>)"
        fetched = responses.fetched(await imap.command("FETCH", str(uid), items))
        found += [item.uid for item in fetched if message_id.encode() in item.data]
    return found
