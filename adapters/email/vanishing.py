"""Noticing that a draft of ours has left the drafts folder, and no edited copy took its place."""

from attrs import frozen

from threadwise.adapters.email.draft_notes import DraftNotes, parent_key
from threadwise.adapters.email.folders import Folder
from threadwise.adapters.email.mailbox import Mailbox, portions
from threadwise.adapters.email.reading import read_headers_only

_IDS = "BODY.PEEK[HEADER.FIELDS (MESSAGE-ID IN-REPLY-TO)]<0.4096>"
# A mail program may remove a draft a while before it saves the edited copy, or the sent one.
_LOOKS_TO_BE_SURE = 4


@frozen
class _Draft:
    id: str | None
    parent: str | None
    is_ours: bool


class DraftWatch:
    def __init__(self, inbox: Mailbox, folder: Folder, notes: DraftNotes) -> None:
        self._inbox = inbox
        self._folder = folder
        self._notes = notes
        self._known: dict[tuple[int, int], _Draft] = {}
        self._misses: dict[str, int] = {}

    async def vanished(self) -> list[str]:
        if not (watched := await self._notes.watched()):
            return []
        present = await self._present(watched)
        ids = {draft.id for draft in present}
        edited = {draft.parent for draft in present if draft.parent and not draft.is_ours}
        self._misses = {
            message_id: self._misses.get(message_id, 0) + 1
            for message_id, parent in watched.items()
            if message_id not in ids and parent not in edited
        }
        return [id_ for id_, misses in self._misses.items() if misses >= _LOOKS_TO_BE_SURE]

    async def forget(self, message_id: str) -> None:
        await self._notes.unwatch(message_id)

    async def _present(self, watched: dict[str, str | None]) -> list[_Draft]:
        if (status := await self._folder.status(await self._inbox.connection())) is None:
            return []
        mailbox, validity = self._inbox.beside(status.name, status.validity), status.validity
        uids = await mailbox.search("UNDELETED")
        for portion in portions([uid for uid in uids if (validity, uid) not in self._known]):
            for uid, item in (await mailbox.fetch(portion, _IDS)).items():
                self._known[validity, uid] = await self._identify(item.data, watched)
        places = ((validity, uid) for uid in uids)
        self._known = {place: self._known[place] for place in places if place in self._known}
        return list(self._known.values())

    async def _identify(self, headers: bytes, watched: dict[str, str | None]) -> _Draft:
        mail = read_headers_only(headers, "")
        in_reply_to = mail.references[-1] if mail.references else None
        is_ours = mail.id in watched
        if mail.id and not is_ours and await self._notes.last_try(mail.id):
            # Two processes that change the list at the same moment can lose an entry.
            await self._notes.watch(mail.id, in_reply_to)
            is_ours = True
        return _Draft(mail.id, parent_key(in_reply_to), is_ours)
