"""The queue of jobs.

    queued -> ready <-> running -> done | failed | cancelled

At most one job of a lane is ready or running. When it ends, the oldest queued one becomes ready.
A running job is due again when its lease runs out.
"""

import json
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from math import inf

from attrs import evolve, frozen

from threadwise.adapters.store import transcripts
from threadwise.adapters.store.codec import UNDECODABLE, dump, dump_with_files, load_with_files
from threadwise.adapters.store.database import Transaction, placeholders
from threadwise.domain.conversation.answer import Answer
from threadwise.domain.delivery.steps import Step
from threadwise.domain.jobs.queueing import (
    NewJob,
    WaitingSend,
    clears_history,
    due_on_becoming_first,
)
from threadwise.domain.jobs.sharing import Offer
from threadwise.domain.routing.effects import Request
from threadwise.ports.store import Claimable, Claims, Ending, Job, Postponed, Renewal

OPEN = "state IN ('queued', 'ready', 'running')"
_RUNNING = f"{OPEN} AND state = 'running'"  # spelled so that the partial index is used
_FIRST_UNANSWERED = f"lane = ? AND {OPEN} AND state != 'queued' AND answer IS NULL"
_SENDER = "(SELECT sender FROM messages WHERE messages.seq = jobs.message_seq)"
_OFFERED = f"""due_at, id, account, {_SENDER}, answer IS NULL,
               (SELECT SUM(LENGTH(data)) FROM files WHERE job = jobs.id), state, strikes"""
_MORE_OFFERED = 32  # with more due than that, a slower query looks past the first senders
_MOST_SENDERS = 1_000
_CLAIMABLE: dict[Claimable, str] = {
    "any": "",
    "without_agent": "AND answer IS NOT NULL",
    "untried_sends": "AND kind = 'send' AND fence = 0",
}


@frozen
class StoredQueue:
    tx: Transaction

    def length(self, lane: str, at_most: int, /) -> int:
        some = f"SELECT 1 FROM jobs WHERE lane = ? AND {OPEN} LIMIT ?"
        return int(self.tx.value(f"SELECT COUNT(*) FROM ({some}) AS waiting", lane, at_most))

    def awaits_agent(self, lane: str, /) -> bool:
        return bool(self.tx.value(f"SELECT 1 FROM jobs WHERE {_FIRST_UNANSWERED}", lane))

    def untried_send(self, lane: str, /) -> WaitingSend | None:
        for job_id, session, answer, *times in self.tx.rows(
            f"""SELECT id, session, answer, created_at, due_at FROM jobs
                WHERE lane = ? AND {OPEN} AND fence = 0 ORDER BY seq DESC LIMIT 1""",
            lane,
        ):
            with suppress(*UNDECODABLE):
                return WaitingSend(
                    job_id, session, load_with_files(self.tx, job_id, answer, Answer), *times
                )
        return None


def add(tx: Transaction, account: str, job: NewJob, message_seq: int | None = None) -> None:
    tx.announce()
    tx.run(
        f"""INSERT INTO jobs (id, kind, account, session, lane, message_id, message_seq, state, due_at,
                              created_at, error, folded_into, address, request, answer)
            VALUES ({placeholders(15)}) ON CONFLICT (id) DO NOTHING""",
        *(job.id, job.kind, account, job.session, job.lane, job.message_id, message_seq, job.state),
        *(job.due_at, tx.now, job.error, job.folded_into, dump(job.address)),
        *(dump_with_files(tx, job.id, job.request), dump_with_files(tx, job.id, job.answer)),
    )


def rewrite(tx: Transaction, send: WaitingSend) -> None:
    sql = "UPDATE jobs SET answer = ?, due_at = ? WHERE id = ?"
    tx.run(sql, dump_with_files(tx, send.id, send.answer), send.due_at, send.id)


def claim(
    tx: Transaction,
    accounts: Collection[str],
    limit: int,
    choose: Callable[[Sequence[Offer]], Collection[str]],
    lease_seconds: float,
    only: Claimable,
) -> Claims:
    tx.news_is_claimed = True
    until = inf if only == "untried_sends" else tx.now
    first = f"""state IN ('ready', 'running')
                AND account IN ({placeholders(len(accounts))}) {_CLAIMABLE[only]}"""
    rows = tx.rows(
        f"SELECT {_OFFERED} FROM jobs WHERE {first} ORDER BY due_at, seq LIMIT ?",
        *(*accounts, limit + _MORE_OFFERED),
    )
    if len(rows) == limit + _MORE_OFFERED and rows[-1][0] <= until:
        rows = tx.rows(
            f"""SELECT {_OFFERED} FROM jobs WHERE seq IN (SELECT seq FROM (
                    SELECT seq, due_at, ROW_NUMBER() OVER (
                        PARTITION BY account, {_SENDER}, state, answer IS NULL ORDER BY due_at, seq
                    ) AS place FROM jobs WHERE {first} AND due_at <= ?
                ) AS due WHERE place <= ? ORDER BY place, due_at LIMIT ?) ORDER BY due_at, seq""",
            *(*accounts, until, limit + 1, limit + _MOST_SENDERS),
        )
    offers = [_offer(*row) for due_at, *row in rows if due_at <= until]
    later = [due_at - tx.now for due_at, *_ in rows if due_at > until]
    jobs = [_claim(tx, job_id, lease_seconds) for job_id in choose(offers)]
    return Claims(jobs, min(later, default=None))


def _offer(
    job_id: str,
    account: str,
    sender: str | None,
    asks: int,
    size: int | None,
    state: str,
    strikes: int,
) -> Offer:
    return Offer(
        id=job_id,
        account=account,
        sender=sender or "",
        needs_agent=bool(asks),
        file_bytes=size or 0,
        was_cut_off=state == "running",
        strikes=strikes,
    )


def _claim(tx: Transaction, job_id: str, lease_seconds: float) -> Job:
    # Attempts are counted here, so a message that kills the process cannot do so for ever.
    (row,) = tx.rows(
        """UPDATE jobs SET state = 'running', fence = fence + 1, due_at = ?,
               attempts = attempts + CASE WHEN answer IS NULL THEN 1 ELSE 0 END,
               strikes = strikes + CASE WHEN answer IS NULL THEN 1 ELSE 0 END
           WHERE id = ?
           RETURNING fence, account, session, message_id, message_seq, address, request, answer,
                     error, attempts, strikes, stop_requested""",
        *(tx.now + lease_seconds, job_id),
    )
    fence, account, session, message_id, seq, address, request, answer = row[:8]
    error, attempts, strikes, stop = row[8:]
    job = Job(
        id=job_id,
        fence=fence,
        account=account,
        session=session,
        message_id=message_id,
        address={},
        request=None,
        answer=Answer(),
        error=error,
        attempt=attempts,
        strikes=strikes,
        stop_requested=bool(stop),
        steps=(),
        history=(),
        observed=(),
        notes=(),
        is_new_session=False,
    )
    try:
        job = evolve(
            job,
            address=json.loads(address),
            answer=load_with_files(tx, job_id, answer, Answer) if answer else None,
            steps=steps_of(tx, job_id) if fence > 1 else (),
        )
        return job if answer else _with_request(tx, job, request, seq)
    except UNDECODABLE as damage:
        # Raising would undo the claim, and the row would stop every later one too.
        return evolve(job, error=f"the stored job cannot be read: {type(damage).__name__}")


def _with_request(tx: Transaction, job: Job, stored: str, message_seq: int) -> Job:
    request = load_with_files(tx, job.id, stored, Request)
    heard = tx.value("SELECT overheard_to FROM sessions WHERE key = ?", job.session)
    return evolve(
        job,
        request=request,
        history=transcripts.history(tx, str(job.session)),
        observed=transcripts.overheard(tx, request.overhears, heard or 0, message_seq),
        notes=transcripts.lend_notes(tx, request.takes_notes_of, job.id),
        is_new_session=heard is None,
    )


def steps_of(tx: Transaction, job_id: str) -> tuple[Step, ...]:
    rows = tx.rows("SELECT step FROM steps WHERE job = ? ORDER BY number", job_id)
    return tuple(load_with_files(tx, job_id, step, Step) for (step,) in rows)


def renew(tx: Transaction, job: Job, lease_seconds: float) -> Renewal:
    if not keep_lease(tx, job, lease_seconds):
        return "lost"
    return "stop" if tx.value("SELECT stop_requested FROM jobs WHERE id = ?", job.id) else "kept"


def keep_lease(tx: Transaction, job: Job, lease_seconds: float) -> bool:
    sql = "UPDATE jobs SET due_at = ? WHERE id = ? AND fence = ? AND state = 'running'"
    return bool(tx.run(sql, tx.now + lease_seconds, job.id, job.fence))


def was_released(tx: Transaction, job: Job) -> bool:
    """By this very holder, as when work is done again because its commit's receipt was lost."""
    sql = "SELECT 1 FROM jobs WHERE id = ? AND fence = ? AND state != 'running'"
    return bool(tx.value(sql, job.id, job.fence))


def extend_leases(tx: Transaction, lease_seconds: float) -> None:
    """After an outage, in which nobody could renew. A job taken over needlessly may double a mail."""
    tx.run(f"UPDATE jobs SET due_at = ? WHERE {_RUNNING}", tx.now + lease_seconds)


def put_back_running(tx: Transaction) -> None:
    """When no gateway can be at work on them, their leases are over."""
    tx.run(f"UPDATE jobs SET due_at = 0 WHERE {_RUNNING}")


def postpone(tx: Transaction, job_id: str, how: Postponed) -> None:
    tx.announce()
    tx.run(
        """UPDATE jobs SET state = 'ready', due_at = ?, fault = ?,
               strikes = strikes - CASE WHEN answer IS NULL THEN ? ELSE 0 END,
               attempts = attempts - ?
           WHERE id = ?""",
        *(tx.now + how.seconds, how.fault, int(how.pardon), int(how.was_unasked), job_id),
    )


def end(tx: Transaction, job_id: str, ending: Ending, error: str | None = None) -> None:
    forgotten = "" if ending == "failed" else ", request = NULL, answer = NULL"
    ((lane, kind, account, session, message_seq),) = tx.rows(
        f"""UPDATE jobs SET state = ?, error = COALESCE(?, error), fault = NULL {forgotten} WHERE id = ?
            RETURNING lane, kind, account, session, message_seq""",
        *(ending, error, job_id),
    )
    if forgotten:
        tx.run("DELETE FROM files WHERE job = ?", job_id)
    if clears_history(kind, ending):
        transcripts.clear(tx, session)
        transcripts.mark_told(tx, account, session, message_seq)
    _promote(tx, lane)


def _promote(tx: Transaction, lane: str) -> None:
    for seq, state, due_at in tx.rows(
        f"SELECT seq, state, due_at FROM jobs WHERE lane = ? AND {OPEN} ORDER BY seq LIMIT 1", lane
    ):
        if state == "queued":
            tx.announce()
            due_at = due_on_becoming_first(due_at, tx.now)
            tx.run("UPDATE jobs SET state = 'ready', due_at = ? WHERE seq = ?", due_at, seq)


def request_stop(tx: Transaction, lane: str) -> None:
    tx.run(
        f"""UPDATE jobs SET stop_requested = 1, due_at = CASE state WHEN 'ready' THEN ? ELSE due_at END
            WHERE {_FIRST_UNANSWERED}""",
        *(tx.now, lane),
    )


def cancel_unstarted(tx: Transaction, account: str, message_id: str) -> None:
    for (job_id,) in tx.rows(
        f"SELECT id FROM jobs WHERE account = ? AND message_id = ? AND {OPEN} AND fence = 0",
        *(account, message_id),
    ):
        end(tx, job_id, "cancelled")
