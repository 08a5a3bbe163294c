"""The queue of jobs.

    queued -> ready <-> running -> done | failed | cancelled
                ^---- held <----'

At most one job of a lane is ready or running. When it ends, the oldest queued one becomes ready.
A running job is due again when its lease runs out.
"""

from threadwise.adapters.store import locks, parts
from threadwise.adapters.store.codec import dump, dump_with_files, load_with_files
from threadwise.adapters.store.database import Transaction, placeholders
from threadwise.domain.delivery.steps import Step
from threadwise.domain.jobs.lanes import due_on_becoming_first
from threadwise.domain.jobs.reads import WaitingSend
from threadwise.domain.jobs.writes import NewJob
from threadwise.ports.store import Ending

OPEN = "state IN ('queued', 'ready', 'running')"
BY_A_STOP, BY_A_PAUSE = 1, 2
"""What `is_stopped` holds. A pause does not replace a stop."""


def add(tx: Transaction, account: str, job: NewJob, message_seq: int | None = None) -> None:
    if job.state == "ready":
        tx.announce(account)
    tx.write(
        f"""INSERT INTO jobs (id, kind, account, session, lane, message_id, message_seq, state, due_at,
                              created_at, error, folded_into, caused_by, origin_seq, agent,
                              address, request, answer)
            VALUES ({placeholders(18)}) ON CONFLICT (id) DO NOTHING""",
        *(job.id, job.kind, account, job.session, job.lane, job.message_id, message_seq, job.state),
        *(job.due_at, tx.now, job.error, job.folded_into, job.caused_by, job.origin),
        *(job.request and job.request.agent, dump(job.address)),
        *(dump_with_files(tx, job.id, job.request), dump_with_files(tx, job.id, job.answer)),
    )


def rewrite(tx: Transaction, send: WaitingSend) -> None:
    sql = "UPDATE jobs SET answer = ?, due_at = ? WHERE id = ?"
    tx.write(sql, dump_with_files(tx, send.id, send.answer), send.due_at, send.id)


def steps_of(tx: Transaction, job_id: str) -> tuple[Step, ...]:
    rows = tx.rows("SELECT step FROM steps WHERE job = ? ORDER BY number", job_id)
    return tuple(load_with_files(tx, job_id, step, Step) for (step,) in rows)


def end(tx: Transaction, job_id: str, ending: Ending) -> None:
    """For a job that no worker is ending."""
    sql = f"UPDATE jobs SET {ended(ending)} WHERE id = ? RETURNING account, lane"
    ((account, lane),) = tx.rows(sql, ending, None, job_id)
    tx.write("DELETE FROM files WHERE job = ?", job_id)
    parts.drop_parts(tx, job_id)
    promote(tx, account, lane)


def ended(ending: Ending) -> str:
    """The assignments, which take the ending and the error. Only a failed job keeps what it held."""
    forgotten = "" if ending == "failed" else ", request = NULL, answer = NULL"
    return f"state = ?, error = COALESCE(?, error), fault = NULL {forgotten}"


def promote(tx: Transaction, account: str, lane: str) -> None:
    for seq, state, due_at in tx.rows(
        f"SELECT seq, state, due_at FROM jobs WHERE lane = ? AND {OPEN} ORDER BY seq LIMIT 1", lane
    ):
        if state == "queued":
            tx.announce(account)
            due_at = due_on_becoming_first(due_at, tx.now)
            tx.write("UPDATE jobs SET state = 'ready', due_at = ? WHERE seq = ?", due_at, seq)


def request_stop(tx: Transaction, account: str, job_id: str, *, is_for_pause: bool = False) -> None:
    tx.announce(account)
    tx.write(
        f"""UPDATE jobs SET is_stopped = CASE is_stopped WHEN {BY_A_STOP} THEN is_stopped ELSE ? END,
                due_at = CASE state WHEN 'ready' THEN ? ELSE due_at END
            WHERE id = ?""",
        *(BY_A_PAUSE if is_for_pause else BY_A_STOP, tx.now, job_id),
    )


def put_back(tx: Transaction, account: str, job_id: str) -> None:
    tx.announce(account)
    sql = "UPDATE jobs SET state = 'ready', due_at = ?, strikes = strikes - 1 WHERE id = ?"
    tx.write(sql, tx.now, job_id)


def approve(tx: Transaction, account: str, job_id: str, lane: str) -> None:
    tx.announce(account)
    sql = "UPDATE jobs SET state = 'ready', lane = ?, due_at = ? WHERE id = ? AND state = 'held'"
    tx.write(sql, lane, tx.now, job_id)


def wake(tx: Transaction, account: str, session: str) -> None:
    tx.announce(account)
    waiting = f"{OPEN} AND state = 'ready' AND session = ? AND fence > 0"
    tx.write(
        f"UPDATE jobs SET due_at = ? WHERE {locks.unless_locked(tx, waiting)}", tx.now, session
    )


def remark(tx: Transaction, job_id: str, error: str) -> None:
    locks.lanes_of(tx, "id = ?", job_id)
    tx.write("UPDATE jobs SET error = COALESCE(error, ?) WHERE id = ?", error, job_id)
