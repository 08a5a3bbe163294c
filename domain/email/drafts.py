"""The drafts that were put into the mailbox, and which of them a sent mail is.

1. A mail with a draft's Message-ID is that draft.
2. Mail programs change the id. Then it is a draft that is still unsent, replies to the same mail,
   and is for one of its recipients.
3. Of several, it is the one with which it shares most sentences; else one that has left the folder.
   Taking it for one that still waits would delete that from the folder.
"""

import re
from collections.abc import Sequence
from typing import Literal

from attrs import evolve, frozen

from threadwise.domain.email.conversations import Place
from threadwise.domain.email.mail import Mail
from threadwise.domain.inputs.wire import Json
from threadwise.domain.routing import slots
from threadwise.domain.routing.keys import digest
from threadwise.domain.routing.memory import Memory

State = Literal["waiting", "perhaps sent", "vanished", "withdrawn", "sent"]
"""It is perhaps sent if it waits, and a mail was sent that is it or another that waits."""

_MAX_DRAFTS_TO_A_MAIL = 50
_MAX_SENTENCES = 50


@frozen(kw_only=True)
class PutDraft:
    id: str
    question: str
    place: Json
    to: list[str]
    sentences: list[str]
    """Their digests."""
    state: State = "waiting"

    @property
    def is_in_folder(self) -> bool:
        return self.state in ("waiting", "perhaps sent")

    @property
    def side(self) -> Place:
        return Place(**self.place)


_DRAFT = slots.DRAFT.holding(PutDraft)


def with_id(message_id: str | None, memory: Memory) -> PutDraft | None:
    return _DRAFT.get(memory, digest(message_id)) if message_id else None


def note(draft: PutDraft, references: Sequence[str], memory: Memory) -> Json:
    if with_id(draft.id, memory):
        return {}
    entries = _DRAFT.put(digest(draft.id), value=draft)
    for parent in map(digest, references[-1:]):
        ids = [*(slots.DRAFTS_TO.get(memory, parent) or []), draft.id]
        entries |= slots.DRAFTS_TO.put(parent, value=ids[-_MAX_DRAFTS_TO_A_MAIL:])
    return entries


def becomes(draft: PutDraft, state: State) -> Json:
    return _DRAFT.put(digest(draft.id), value=evolve(draft, state=state))


def likeliest(mail: Mail, memory: Memory) -> list[PutDraft]:
    """The drafts that the mail may be. There are several only if nothing tells them apart."""
    if same := with_id(mail.id, memory):
        return [same]
    ids = slots.DRAFTS_TO.get(memory, digest(*mail.references[-1:])) or []
    said = set(sentences_of(mail.text))
    unsent = [
        draft
        for draft in filter(None, (with_id(id_, memory) for id_ in ids))
        if draft.state not in ("withdrawn", "sent") and any(map(mail.involves, draft.to))
    ]

    def likeness(draft: PutDraft) -> tuple[int, bool]:
        return len(said.intersection(draft.sentences)), draft.state == "vanished"

    best = max(map(likeness, unsent), default=None)
    return [draft for draft in unsent if likeness(draft) == best]


def sentences_of(text: str) -> list[str]:
    """By their letters alone, since mail programs wrap lines anew."""
    letters = (re.sub(r"[\W_]+", "", each).casefold() for each in re.split(r"[.!?。]|\n\n", text))
    return [digest(each)[:8] for each in list(filter(None, letters))[:_MAX_SENTENCES]]
