"""The drafts that wait for a person, and an operator's decision about one."""

import json
from contextlib import suppress

from threadwise.adapters.store import locks, memory, reading, writing
from threadwise.adapters.store.codec import UNDECODABLE, load_if_whole, load_with_files
from threadwise.adapters.store.database import Transaction
from threadwise.domain.audit.drafts import Decision, attached, operators_choice
from threadwise.domain.audit.records import WaitingDraft
from threadwise.domain.conversation.answer import Answer
from threadwise.domain.conversation.turn import File
from threadwise.domain.jobs import pausing, reviewed
from threadwise.domain.routing.effects import Request


def waiting(tx: Transaction, limit: int, skip: int = 0) -> list[WaitingDraft]:
    found = []
    for job_id, account, session, since, sender, stored in tx.rows(
        """SELECT draft_id, timers.account, timers.session, created_at, sender, request
           FROM questions JOIN timers USING (id) WHERE draft_id IS NOT NULL AND closing IS NULL
           ORDER BY created_at, draft_id LIMIT ? OFFSET ?""",
        *(limit, skip),
    ):
        request = load_if_whole(stored, Request)
        draft, is_paused = (
            request.draft if request else None,
            memory.is_paused(tx, account, session),
        )
        found.append(
            WaitingDraft(
                id=job_id,
                account=account,
                session=session,
                since=since,
                waited_seconds=max(tx.now - since, 0),
                waits_for_resume=pausing.holds_up(draft, is_paused=is_paused),
                letter=draft.letter if draft else None,
                sender=sender,
                asked=request.message.text if request else "",
            )
        )
    return found


def file(tx: Transaction, job_id: str, number: int) -> File | None:
    sql = "SELECT answer, address FROM jobs WHERE id = ? AND state = 'held'"
    for stored, address in tx.rows(sql, job_id):
        with suppress(*UNDECODABLE):
            answer = load_with_files(tx, job_id, stored, Answer)
            return attached(answer, json.loads(address))[number]
    return None


def decide(tx: Transaction, job_id: str, decision: Decision) -> bool:
    """It locks as a reviewer's reply does: the account that shows the draft, and then its own."""
    choose = operators_choice(job_id, decision, tx.now)
    account = tx.value("SELECT account FROM questions WHERE id = ?", choose.question_id)
    if account is None:
        return False
    locks.account(tx, account)
    writes = reviewed.decide(choose, job_id, tx.now, reading.StoredQueue(tx, account))
    for write in writes:
        writing.write(tx, account, None, write)
    return bool(writes)
