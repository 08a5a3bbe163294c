"""The queue of jobs.

    queued -> ready <-> running -> done | failed | cancelled

At most one job of a lane is ready or running. When it ends, the oldest queued one becomes ready.
A running job is due again when its lease runs out.
"""

import json
from collections.abc import Collection
from typing import Literal

from attrs import frozen

from threadwise.adapters.store import transcripts
from threadwise.adapters.store.codec import dump, dump_with_files, load_with_files
from threadwise.adapters.store.database import Transaction, placeholders
from threadwise.domain.conversation.answer import Answer
from threadwise.domain.delivery.steps import Step
from threadwise.domain.inputs.wire import Json
from threadwise.domain.routing.effects import Request
from threadwise.domain.routing.targets import Fold
from threadwise.ports.store import MAX_WAITING, Claimable, Claims, Ending, Job, Postponed, Renewal

OPEN = "state IN ('queued', 'ready', 'running')"
_RUNNING = f"{OPEN} AND state = 'running'"  # spelled so that the partial index is used
_CLAIMABLE: dict[Claimable, str] = {
    "any": "",
    "without_agent": "AND kind != 'turn'",
    "untried_sends": "AND kind = 'send' AND fence = 0",
}


@frozen(kw_only=True)
class NewJob:
    id: str
    kind: Literal["turn", "reset", "notice", "send"]
    account: str
    session: str | None
    address: Json
    request: Request | None = None
    answer: Answer | None = None
    message_id: str | None = None
    message_seq: int | None = None
    not_before: float = 0.0
    fold: Fold | None = None

    @property
    def lane(self) -> str:
        """Notices and sends do not wait for the session's turns."""
        if self.kind in ("turn", "reset"):
            return turn_lane(str(self.session))
        if self.fold:
            return f"folds {self.fold.key}"
        return f"{self.kind}s {self.session or f'{self.account} {dump(self.address)}'}"


def turn_lane(session: str) -> str:
    return f"turns {session}"


def add(tx: Transaction, job: NewJob) -> bool:
    """Returns whether the job has to wait for another."""
    tx.announce()
    waits = is_busy(tx, job.lane)
    tx.run(
        f"""INSERT INTO jobs (id, kind, account, session, lane, message_id, message_seq, state,
                              due_at, created_at, address, request, answer)
            VALUES ({placeholders(13)}) ON CONFLICT (id) DO NOTHING""",
        *(job.id, job.kind, job.account, job.session, job.lane, job.message_id, job.message_seq),
        *("queued" if waits else "ready", max(tx.now, job.not_before), tx.now, dump(job.address)),
        *(dump_with_files(tx, job.id, job.request), dump_with_files(tx, job.id, job.answer)),
    )
    return waits


def is_busy(tx: Transaction, lane: str) -> bool:
    return bool(tx.value(f"SELECT 1 FROM jobs WHERE lane = ? AND {OPEN} LIMIT 1", lane))


def is_full(tx: Transaction, lane: str) -> bool:
    return bool(
        tx.value(
            f"SELECT 1 FROM jobs WHERE lane = ? AND {OPEN} LIMIT 1 OFFSET ?", lane, MAX_WAITING - 1
        )
    )


def claim(
    tx: Transaction, accounts: Collection[str], limit: int, lease_seconds: float, only: Claimable
) -> Claims:
    tx.news_is_claimed = True
    waiting = tx.rows(
        f"""SELECT id, due_at FROM jobs
            WHERE state IN ('ready', 'running')
              AND account IN ({placeholders(len(accounts))}) {_CLAIMABLE[only]}
            ORDER BY due_at, seq LIMIT ?""",
        *(*accounts, limit + 1),
    )
    jobs = [
        _claim(tx, job_id, lease_seconds)
        for job_id, due_at in waiting[:limit]
        if only == "untried_sends" or due_at <= tx.now
    ]
    return Claims(jobs, waiting[len(jobs)][1] - tx.now if len(waiting) > len(jobs) else None)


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
    request = None if answer else load_with_files(tx, job_id, request, Request)
    heard = tx.value("SELECT overheard_to FROM sessions WHERE key = ?", session)
    return Job(
        id=job_id,
        fence=fence,
        account=account,
        session=session,
        message_id=message_id,
        address=json.loads(address),
        request=request,
        answer=load_with_files(tx, job_id, answer, Answer) if answer else None,
        error=error,
        attempt=attempts,
        strikes=strikes,
        stop_requested=bool(stop),
        steps=steps_of(tx, job_id) if fence > 1 else (),
        history=transcripts.history(tx, session) if request else (),
        observed=transcripts.overheard(tx, request.overhears, heard or 0, seq) if request else (),
        notes=transcripts.lend_notes(tx, request.takes_notes_of, job_id) if request else (),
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


def extend_leases(tx: Transaction, lease_seconds: float) -> None:
    """After an outage, in which nobody could renew. A job taken over needlessly may double a mail."""
    tx.run(f"UPDATE jobs SET due_at = ? WHERE {_RUNNING}", tx.now + lease_seconds)


def put_back_running(tx: Transaction) -> None:
    """When no gateway can be at work on them."""
    tx.run(f"UPDATE jobs SET state = 'ready', due_at = 0 WHERE {_RUNNING}")


def postpone(tx: Transaction, job_id: str, how: Postponed) -> None:
    tx.announce()
    tx.run(
        """UPDATE jobs SET state = 'ready', due_at = ?, fault = ?,
               strikes = strikes - CASE WHEN answer IS NULL THEN ? ELSE 0 END
           WHERE id = ?""",
        *(tx.now + how.seconds, how.fault, int(how.pardon), job_id),
    )


def end(tx: Transaction, job_id: str, ending: Ending, error: str | None = None) -> None:
    forgotten = "" if ending == "failed" else ", request = NULL, answer = NULL"
    ((lane, kind, account, session, message_seq),) = tx.rows(
        f"""UPDATE jobs SET state = ?, error = ?, fault = NULL {forgotten} WHERE id = ?
            RETURNING lane, kind, account, session, message_seq""",
        *(ending, error, job_id),
    )
    if forgotten:
        tx.run("DELETE FROM files WHERE job = ?", job_id)
    if kind == "reset" and ending != "cancelled":
        transcripts.clear(tx, session)
        transcripts.mark_told(tx, account, session, message_seq)
    _promote(tx, lane)


def _promote(tx: Transaction, lane: str) -> None:
    for seq, state, due_at in tx.rows(
        f"SELECT seq, state, due_at FROM jobs WHERE lane = ? AND {OPEN} ORDER BY seq LIMIT 1", lane
    ):
        if state == "queued":
            tx.announce()
            # Due from now, behind the other lanes, so that a flood in one starves none.
            tx.run(
                "UPDATE jobs SET state = 'ready', due_at = ? WHERE seq = ?",
                max(due_at, tx.now),
                seq,
            )


def request_stop(tx: Transaction, session: str) -> bool:
    """Returns whether the session had a turn to stop."""
    return bool(
        tx.run(
            f"""UPDATE jobs
                SET stop_requested = 1, due_at = CASE state WHEN 'ready' THEN ? ELSE due_at END
                WHERE lane = ? AND {OPEN} AND state != 'queued' AND answer IS NULL""",
            *(tx.now, turn_lane(session)),
        )
    )


def cancel_unstarted(tx: Transaction, account: str, message_id: str) -> None:
    for (job_id,) in tx.rows(
        f"SELECT id FROM jobs WHERE account = ? AND message_id = ? AND {OPEN} AND fence = 0",
        *(account, message_id),
    ):
        end(tx, job_id, "cancelled")
