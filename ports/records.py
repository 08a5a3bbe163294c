"""The operator's side of the store. It works whether or not a gateway is running.

Each call but `erase` is one transaction, and no read holds up a gateway. It is not public yet.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Protocol

from threadwise.domain.audit.conversations import ConversationPage, Listing, Position
from threadwise.domain.audit.drafts import Decision
from threadwise.domain.audit.records import (
    AccountStatus,
    Found,
    JobRecord,
    MessageRecord,
    PauseChange,
    PauseRecord,
    TroublePage,
    Troubles,
    WaitingDraft,
)
from threadwise.domain.audit.references import Reference
from threadwise.domain.conversation.turn import File
from threadwise.ports.store import Store


class Records(Protocol):
    async def has_gateway(self) -> bool:
        """False if it is certain that no gateway is running."""

    async def accounts(self, names: Sequence[str]) -> list[AccountStatus]: ...

    async def troubles(self, accounts: Sequence[str], limit: int) -> Troubles:
        """At most `limit` of each kind. Jobs are of any account, senders only of `accounts`."""

    async def failures(self, limit: int, skip: int) -> TroublePage:
        """What failed or bounced, newest first. Past the end, it is the last page."""

    async def delays(self, limit: int, skip: int) -> TroublePage:
        """What went wrong and will be tried again, oldest first."""

    async def find(self, reference: Reference, limit: int) -> Found:
        """A message or a job; or else the latest `limit` of a sender, session or channel."""

    async def job(self, job_id: str) -> JobRecord | None:
        """That job, or the send that it was folded into."""

    async def failed(self) -> list[JobRecord]: ...

    async def latest_sends(self, limit: int) -> list[JobRecord]: ...

    async def conversations(
        self, query: Reference | None, before: int | None, limit: int, sends_before: int | None
    ) -> Listing:
        """A page of all, or of those that match `query`, with the sends that do. The latest first."""

    async def conversation(
        self, seq: int, position: Position, limit: int
    ) -> ConversationPage | None:
        """Of that message's conversation, with the sends into its sessions."""

    async def search_backlog(self) -> int:
        """About how many messages and sends the search index lacks."""

    async def advance_search(self) -> bool:
        """Index a page of them, while gateways wait. True if there may be more."""

    async def traffic(self) -> dict[str, list[MessageRecord]]:
        """Every recorded message by account, oldest first."""

    async def retry(self, job_id: str) -> bool:
        """Put a job at the back of its lane, if it `can_be_retried`."""

    async def waiting_drafts(self, limit: int, skip: int = 0) -> list[WaitingDraft]:
        """The oldest first."""

    async def draft_file(self, job_id: str, number: int) -> File | None:
        """One that a waiting draft would carry."""

    async def decide(self, job_id: str, decision: Decision) -> bool:
        """False if that draft does not wait, or no longer."""

    async def paused(self) -> list[PauseRecord]:
        """The oldest first."""

    async def pause(self, session: str, note: str) -> PauseChange | None:
        """None if there is no such session."""

    async def resume(self, session: str) -> PauseChange | None: ...

    async def erase(
        self, session: str | None, person: Reference | None, dry_run: bool
    ) -> Counter[str]:
        """Counts the messages, lines, jobs, routing_entries, states, timers and questions that go."""

    async def scrub(self) -> bool:
        """Remove the copies of what was erased. False if some may be left."""

    def as_store(self, history_length: int) -> Store:
        """For sends and vaults. Never `open` it: that would take over a gateway's running turns."""
