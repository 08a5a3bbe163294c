"""Taking jobs on, and keeping them. A running job is due again when its lease runs out."""

import json
from collections.abc import Callable, Collection, Sequence
from functools import partial
from itertools import chain
from math import inf
from typing import Any

from threadwise.adapters.store import locks, memory, parts, queue, transcripts
from threadwise.adapters.store.codec import UNDECODABLE, load_with_files
from threadwise.adapters.store.database import Transaction, placeholders, value_rows
from threadwise.domain.conversation.answer import Answer
from threadwise.domain.jobs.bursts import gathered
from threadwise.domain.jobs.edits import is_called_off
from threadwise.domain.jobs.lanes import SCHEDULED
from threadwise.domain.jobs.sharing import Offer
from threadwise.domain.routing.effects import DEFAULT_AGENT, Request
from threadwise.ports.store import Claimable, Claims, Job, Renewal

Choose = Callable[[Sequence[Offer]], Collection[str]]

_FIRST = "state IN ('ready', 'running')"
_RUNNING = f"{queue.OPEN} AND state = 'running'"  # spelled so that the partial index is used
_SENDER = "(SELECT sender FROM messages WHERE messages.seq = jobs.message_seq)"
_OFFERED = f"""due_at, id, account, {_SENDER}, answer IS NULL, agent,
               (SELECT SUM(LENGTH(data)) FROM files WHERE job = jobs.id), state, strikes, fence"""
_MORE_OFFERED = 32  # with more due than that, a slower query looks past the first senders
_MOST_SENDERS = 1_000
_AT_ONCE = 2_000
_CLAIMABLE: dict[Claimable, str] = {
    "any": "",
    "without_agent": "AND answer IS NOT NULL",
    "untried_sends": f"AND kind = 'send' AND fence = 0 AND lane NOT LIKE '{SCHEDULED}%'",
}


def claim(
    tx: Transaction,
    accounts: Collection[str],
    limit: int,
    choose: Choose,
    lease_seconds: float,
    only: Claimable,
) -> Claims:
    until = inf if only == "untried_sends" else tx.now
    rows = _first_jobs(tx, accounts, limit, until, only)
    offers = [_offer(row) for row in rows if row[0] <= until]
    taken: dict[str, Any] = {}
    while wanted := [job_id for job_id in choose(offers) if job_id not in taken][:_AT_ONCE]:
        taken |= _take(tx, wanted, until, lease_seconds, only)
        if not (missed := set(wanted) - taken.keys()) and len(wanted) < _AT_ONCE:
            break
        offers = [offer for offer in offers if offer.id not in missed]  # another gateway was faster
    tx.has_looked = True
    if only == "any":
        tx.news -= set(accounts) - {offer.account for offer in offers if offer.id not in taken}
    asked = [_read(tx, row) for row in taken.values()]
    later = (row[0] - tx.now for row in rows if row[0] > until)
    return Claims([finish() for finish in asked], min(later, default=None))


def _first_jobs(
    tx: Transaction, accounts: Collection[str], limit: int, until: float, only: Claimable
) -> list[Any]:
    first = f"{_FIRST} AND account IN ({placeholders(len(accounts))}) {_CLAIMABLE[only]}"
    rows = tx.rows(
        f"SELECT {_OFFERED} FROM jobs WHERE {first} ORDER BY due_at, seq LIMIT ?",
        *(*accounts, limit + _MORE_OFFERED),
    )
    if len(rows) < limit + _MORE_OFFERED or rows[-1][0] > until:
        return rows
    return tx.rows(
        f"""SELECT {_OFFERED} FROM jobs WHERE seq IN (SELECT seq FROM (
                SELECT seq, due_at, ROW_NUMBER() OVER (
                    PARTITION BY account, agent, {_SENDER}, state, answer IS NULL
                    ORDER BY due_at, seq
                ) AS place FROM jobs WHERE {first} AND due_at <= ?
            ) AS due WHERE place <= ? ORDER BY place, due_at LIMIT ?) ORDER BY due_at, seq""",
        *(*accounts, until, limit + 1, limit + _MOST_SENDERS),
    )


def _offer(row: Any) -> Offer:
    _, job_id, account, sender, needs_agent, agent, file_bytes, state, strikes, claims = row
    return Offer(
        id=job_id,
        account=account,
        sender=sender or "",
        needs_agent=bool(needs_agent),
        agent=agent or DEFAULT_AGENT,
        file_bytes=file_bytes or 0,
        was_cut_off=state == "running",
        strikes=strikes,
        has_waited=claims > strikes,
    )


def _take(
    tx: Transaction, job_ids: Sequence[str], until: float, lease_seconds: float, only: Claimable
) -> dict[str, Any]:
    """Attempts are counted here, so a message that kills the process cannot do so for ever."""
    # The `+` and `||` keep the planner to the index of ids.
    still_due = f"""id IN ({placeholders(len(job_ids))}) AND due_at + 0 <= ?
                    AND state || '' IN ('ready', 'running') {_CLAIMABLE[only]}"""
    rows = tx.rows(
        f"""UPDATE jobs SET state = 'running', fence = fence + 1, due_at = ?,
                attempts = attempts + CASE WHEN answer IS NULL THEN 1 ELSE 0 END,
                strikes = strikes + CASE WHEN answer IS NULL THEN 1 ELSE 0 END
            WHERE {locks.unless_locked(tx, still_due)}
            RETURNING id, fence, account, session, message_id, error, attempts, strikes,
                      is_stopped, is_retracted, caused_by, message_seq, address, request, answer""",
        *(tx.now + lease_seconds, *job_ids, until),
    )
    by_id = {row[0]: row for row in rows}
    return {job_id: by_id[job_id] for job_id in job_ids if job_id in by_id}


def _read(tx: Transaction, row: Any) -> Callable[[], Job]:
    """It asks for the job's context, and returns what reads that.

    A row that does not decode gives a job with an error. Raising would undo the claim, and the row
    would stop every later one too.
    """
    job_id, fence, account, session, message_id, error, attempt, strikes, stop = row[:9]
    is_retracted, caused_by, message_seq, address, request, answer = row[9:]
    fields: dict[str, Any] = {
        **{"id": job_id, "fence": fence, "account": account, "session": session, "error": error},
        **{"message_id": message_id, "attempt": attempt, "strikes": strikes},
        **{"address": {}, "request": None, "answer": Answer()},
        "stop_requested": bool(stop) or is_called_off(caused_by, is_marked=bool(is_retracted)),
        **{"steps": (), "history": (), "observed": (), "notes": (), "is_new_session": False},
    }
    try:
        fields |= {
            "address": json.loads(address),
            "answer": load_with_files(tx, job_id, answer, Answer) if answer else None,
            "steps": queue.steps_of(tx, job_id) if fence > 1 else (),
        }
        request = fields["request"] = (
            None if answer else load_with_files(tx, job_id, request, Request)
        )
        if request and request.earlier_parts:
            burst = parts.parts_of(tx, job_id) + ([] if is_retracted else [request])
            if burst:  # a deleted last line does not take the others with it
                request = gathered(burst)
                fields |= {"request": request, "stop_requested": bool(stop)}
    except UNDECODABLE as damage:
        request = fields["request"] = None
        fields["error"] = f"the stored job cannot be read: {type(damage).__name__}"
    if request is None:
        is_paused = bool(session and message_id) and memory.is_paused(tx, account, session)
        return partial(Job, **fields, is_paused=is_paused)
    context = transcripts.ask_context(tx, account, job_id, session, request, message_seq)
    return lambda: Job(**fields | context())


def renew(tx: Transaction, jobs: Sequence[Job], lease_seconds: float) -> dict[str, Renewal]:
    """A row that is locked is being written, which renews it too or is soon over."""
    found: dict[str, Renewal] = {job.id: "lost" for job in jobs}
    for start in range(0, len(jobs), _AT_ONCE):
        some = jobs[start : start + _AT_ONCE]
        held = f"(id, fence) IN (VALUES {value_rows(len(some), 2)}) AND state = 'running'"
        fences = list(chain.from_iterable((job.id, job.fence) for job in some))
        sql = f"UPDATE jobs SET due_at = ? WHERE {locks.unless_locked(tx, f'{_FIRST} AND {held}')}"
        tx.write(sql, tx.now + lease_seconds, *fences)
        sql = f"SELECT id, is_stopped FROM jobs WHERE {_FIRST} AND {held}"
        for job_id, stop in tx.rows(sql, *fences):
            found[job_id] = "stop" if stop else "kept"
    return found


def extend_leases(tx: Transaction, lease_seconds: float) -> None:
    """After an outage, in which nobody could renew. A job taken over needlessly may double a mail."""
    sql = f"UPDATE jobs SET due_at = ? WHERE {locks.unless_locked(tx, _RUNNING)}"
    tx.write(sql, tx.now + lease_seconds)


def put_back_running(tx: Transaction) -> None:
    """When no gateway can be at work on them, their leases are over."""
    tx.write(f"UPDATE jobs SET due_at = 0 WHERE {_RUNNING}")
