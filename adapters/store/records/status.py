"""How each account is doing."""

import json
from collections.abc import Sequence

from attrs import evolve

from threadwise.adapters.store.database import Transaction
from threadwise.adapters.store.queue import OPEN
from threadwise.adapters.store.records import pauses, rows
from threadwise.domain.audit.records import (
    AccountStatus,
    JobRecord,
    Trouble,
    TroublePage,
    Troubles,
    Unauthenticated,
)
from threadwise.domain.jobs.lanes import SCHEDULED
from threadwise.domain.routing.keys import digest

_ACTIVE = "state IN ('ready', 'running')"
_FAILED = f"error IS NOT NULL AND NOT {OPEN}", "created_at DESC, seq DESC"
_DELAYED = f"{_ACTIVE} AND fault IS NOT NULL", "created_at, seq"
_IS_FOR_LATER = f"lane LIKE '{SCHEDULED}%' AND fence = 0 AND due_at > ?"
# While a draft waits for a person, the gateway owes nothing.
_OWED_SINCE = "COALESCE((SELECT closed_at FROM questions WHERE draft_id = jobs.id), created_at)"


def account(tx: Transaction, name: str, *, has_gateway: bool) -> AccountStatus:
    paused = {each.session for each in pauses.in_force(tx, name)}
    sql = f"SELECT DISTINCT session FROM jobs WHERE {OPEN} AND account = ? AND kind = 'turn'"
    held_up = [each for (each,) in tx.rows(sql, name) if each in paused] if paused else []
    ((turns, deliveries, delayed, oldest, scheduled),) = tx.rows(
        f"""SELECT COUNT(*) - COUNT(answer), COUNT(answer),
                   COUNT(CASE WHEN answer IS NULL THEN fault END),
                   MIN(CASE kind WHEN 'turn' THEN {_OWED_SINCE} END),
                   COUNT(CASE WHEN {_IS_FOR_LATER} THEN 1 END)
            FROM jobs WHERE {OPEN} AND account = ?
                AND NOT (kind = 'turn' AND {rows.among("session", held_up)})""",
        *(tx.now, name, *held_up),
    )
    ((pending, questions, drafts, first_draft),) = tx.rows(
        """SELECT COUNT(*), COUNT(questions.id), COUNT(draft_id),
                  MIN(CASE WHEN draft_id IS NOT NULL THEN created_at END)
           FROM timers LEFT JOIN questions USING (id)
           WHERE timers.account = ? AND fired_at IS NULL""",
        name,
    )
    ((failed, bounced),) = tx.rows(
        """SELECT COUNT(CASE state WHEN 'failed' THEN 1 END), COUNT(CASE state WHEN 'done' THEN 1 END)
           FROM jobs WHERE error IS NOT NULL AND account = ?""",
        name,
    )
    fault = f"SELECT MAX(fault) FROM jobs WHERE {_ACTIVE} AND account = ? AND answer IS"
    status = AccountStatus(
        name=name,
        sending_fault=tx.value(f"{fault} NOT NULL", name),
        agent_fault=tx.value(f"{fault} NULL", name),
        waiting_turns=turns,
        delayed_turns=delayed,
        waiting_deliveries=deliveries - scheduled,
        lag_seconds=max(tx.now - oldest, 0) if oldest else 0,
        failed=failed,
        bounced=bounced,
        timers=pending - questions,
        open_questions=questions - drafts,
        waiting_drafts=drafts,
        oldest_draft_seconds=max(tx.now - first_draft, 0) if first_draft else 0,
        paused_sessions=len(paused),
        scheduled_sends=scheduled,
    )
    for holder, held_until, problem, heard_at, latest_at in tx.rows(
        "SELECT seated, held_until, problem, heard_at, latest_at FROM accounts WHERE name = ?", name
    ):
        is_held = has_gateway and holder is not None and held_until > tx.now
        return evolve(
            status,
            is_held=is_held,
            holder=digest(holder)[:16] if is_held else "",
            listening_fault=problem,
            last_contact_at=heard_at,
            last_message_at=latest_at,
        )
    return status


def troubles(tx: Transaction, accounts: Sequence[str], limit: int) -> Troubles:
    return Troubles(
        _jobs(tx, *_FAILED, limit),
        _jobs(tx, *_DELAYED, limit),
        _unauthenticated(tx, accounts, limit),
    )


def failures(tx: Transaction, limit: int, skip: int) -> TroublePage:
    return _page(tx, *_FAILED, limit, skip)


def delays(tx: Transaction, limit: int, skip: int) -> TroublePage:
    return _page(tx, *_DELAYED, limit, skip)


def _jobs(tx: Transaction, where: str, order: str, limit: int, skip: int = 0) -> list[JobRecord]:
    return rows.jobs(tx, f"{where} ORDER BY {order} LIMIT ? OFFSET ?", limit, skip)


def _page(tx: Transaction, where: str, order: str, limit: int, skip: int) -> TroublePage:
    total = tx.value(f"SELECT COUNT(*) FROM jobs WHERE {where}")
    skip = skip if skip < total else max(total - 1, 0) // limit * limit
    jobs = _jobs(tx, where, order, limit, skip)
    return TroublePage([_trouble(tx, job) for job in jobs], skip, total)


def _trouble(tx: Transaction, job: JobRecord) -> Trouble:
    for message in rows.messages(tx, "seq = ?", job.message_seq):
        return Trouble(job, message, rows.text_of(tx, message))
    return Trouble(job, None, None)


def _unauthenticated(tx: Transaction, accounts: Sequence[str], limit: int) -> list[Unauthenticated]:
    found = tx.rows(
        f"""SELECT account, sender, count, received_at, facts FROM messages JOIN (
                SELECT MAX(seq) AS latest, COUNT(*) AS count FROM messages
                WHERE reason = 'not_authenticated' AND {rows.among("account", accounts)}
                GROUP BY account, sender
            ) AS senders ON seq = latest ORDER BY seq DESC LIMIT ?""",
        *(*accounts, limit),
    )
    return [
        Unauthenticated(
            account=name,
            sender=sender,
            count=count,
            latest_at=at,
            results=tuple(json.loads(facts).get("authentication", ())),
        )
        for name, sender, count, at, facts in found
    ]
