"""The queue of jobs.

    queued -> ready <-> running -> done | failed | cancelled

At most one job of a lane is ready or running. When it ends, the oldest queued one becomes ready.
A running job is due again when its lease runs out.
"""

from contextlib import suppress

from attrs import frozen

from threadwise.adapters.store import locks, timers
from threadwise.adapters.store.codec import (
    UNDECODABLE,
    dump,
    dump_with_files,
    load_if_whole,
    load_with_files,
)
from threadwise.adapters.store.database import Transaction, placeholders
from threadwise.domain.conversation.answer import Answer
from threadwise.domain.delivery.steps import Step
from threadwise.domain.jobs.queueing import as_edited, due_on_becoming_first, on_retraction
from threadwise.domain.jobs.writes import NewJob, Pending, UntriedTurn, WaitingSend
from threadwise.domain.routing.effects import Amend, Request
from threadwise.ports.store import Ending

OPEN = "state IN ('queued', 'ready', 'running')"


@frozen
class StoredQueue:
    """A lane is locked as it is asked about, so the answer holds until the commit."""

    tx: Transaction
    account: str

    def length(self, lane: str, at_most: int, /) -> int:
        locks.lane(self.tx, self.account, lane)
        some = f"SELECT 1 FROM jobs WHERE lane = ? AND {OPEN} LIMIT ?"
        return int(self.tx.value(f"SELECT COUNT(*) FROM ({some}) AS waiting", lane, at_most))

    def unanswered_turns(self, lane: str, also_of: tuple[str, str] | None, /) -> dict[str, bool]:
        theirs = """account = ? AND EXISTS (SELECT 1 FROM messages
                    WHERE messages.seq = jobs.message_seq AND sender = ? AND channel = ?)"""
        whose, values = (
            ("lane = ?", [lane])
            if not also_of
            else (f"(lane = ? OR {theirs})", [lane, self.account, *also_of])
        )
        locks.lanes_of(self.tx, where := f"{OPEN} AND {whose} AND answer IS NULL", *values)
        rows = self.tx.rows(f"SELECT id, state FROM jobs WHERE {where}", *values)
        return {job_id: state != "queued" for job_id, state in rows}

    def untried_turn(self, lane: str, /) -> UntriedTurn | None:
        locks.lane(self.tx, self.account, lane)
        for job_id, fence, state, stored in self.tx.rows(
            f"""SELECT id, fence + is_stopped, state, request FROM jobs WHERE lane = ? AND {OPEN}
                ORDER BY seq DESC LIMIT 1 {locks.for_update(self.tx)}""",
            lane,
        ):
            if not fence and (request := load_if_whole(stored, Request)):
                return UntriedTurn(job_id, request, is_first=state == "ready")
        return None

    def timers(self, session: str, also_of: tuple[str, str] | None, /) -> list[Pending]:
        theirs = "OR (timers.account = ? AND sender = ? AND timers.channel = ?)" if also_of else ""
        values = (self.account, *also_of) if also_of else ()
        return timers.pending(self.tx, f"(timers.session = ? {theirs})", session, *values)

    def timer(self, timer_id: str, /) -> Pending | None:
        return next(iter(timers.pending(self.tx, "timers.id = ?", timer_id)), None)

    def fired_since(self, session: str, since: float, /) -> list[float]:
        sql = "SELECT fired_at FROM timers WHERE session = ? AND fired_at > ? ORDER BY fired_at"
        return [at for (at,) in self.tx.rows(sql, session, since)]

    def untried_send(self, lane: str, /) -> WaitingSend | None:
        locks.lane(self.tx, self.account, lane)
        for job_id, session, answer, *times in self.tx.rows(
            f"""SELECT id, session, answer, created_at, due_at FROM jobs
                WHERE lane = ? AND {OPEN} AND fence = 0 ORDER BY seq DESC LIMIT 1
                {locks.for_update(self.tx)}""",
            lane,
        ):
            with suppress(*UNDECODABLE):
                return WaitingSend(
                    job_id, session, load_with_files(self.tx, job_id, answer, Answer), *times
                )
        return None


def add(tx: Transaction, account: str, job: NewJob, message_seq: int | None = None) -> None:
    if job.state == "ready":
        tx.announce(account)
    tx.write(
        f"""INSERT INTO jobs (id, kind, account, session, lane, message_id, message_seq, state, due_at,
                              created_at, error, folded_into, caused_by, address, request, answer)
            VALUES ({placeholders(16)}) ON CONFLICT (id) DO NOTHING""",
        *(job.id, job.kind, account, job.session, job.lane, job.message_id, message_seq, job.state),
        *(job.due_at, tx.now, job.error, job.folded_into, job.caused_by, dump(job.address)),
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
    drop_parts(tx, job_id)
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


def request_stop(tx: Transaction, account: str, job_id: str) -> None:
    tx.announce(account)
    tx.write(
        """UPDATE jobs SET is_stopped = 1, due_at = CASE state WHEN 'ready' THEN ? ELSE due_at END
           WHERE id = ?""",
        *(tx.now, job_id),
    )


def gather(tx: Transaction, job_id: str, into: str) -> None:
    """A part keeps its request until the job that carries it has an answer."""
    sql = "UPDATE jobs SET state = 'done', folded_into = ? WHERE id = ? OR folded_into = ?"
    tx.write(sql, into, job_id, job_id)


def parts_of(tx: Transaction, job_id: str) -> list[Request]:
    sql = "SELECT id, request FROM jobs WHERE folded_into = ? AND request IS NOT NULL ORDER BY seq"
    return [load_with_files(tx, part, stored, Request) for part, stored in tx.rows(sql, job_id)]


def drop_parts(tx: Transaction, job_id: str) -> None:
    tx.write("DELETE FROM files WHERE job IN (SELECT id FROM jobs WHERE folded_into = ?)", job_id)
    tx.write("UPDATE jobs SET request = NULL WHERE folded_into = ?", job_id)


def amend(tx: Transaction, account: str, edit: Amend) -> None:
    its = "account = ? AND message_id = ? AND request IS NOT NULL"
    locks.lanes_of(tx, its, account, edit.message_id)
    sql = f"SELECT id, request FROM jobs WHERE {its} {locks.for_update(tx)}"
    for job_id, stored in tx.rows(sql, account, edit.message_id):
        with suppress(*UNDECODABLE):
            request = as_edited(load_with_files(tx, job_id, stored, Request), edit)
            sql = "UPDATE jobs SET request = ? WHERE id = ?"
            tx.write(sql, dump_with_files(tx, job_id, request), job_id)


def retract(tx: Transaction, account: str, message_id: str) -> None:
    its = f"account = ? AND message_id = ? AND (kind = 'turn' OR {OPEN})"
    locks.lanes_of(tx, its, account, message_id)
    for job_id, kind, state, fence, has_answer, stored, heir in tx.rows(
        f"""SELECT id, kind, state, fence, answer IS NOT NULL, request,
                   (SELECT MAX(seq) FROM jobs AS part
                    WHERE part.folded_into = jobs.id AND part.request IS NOT NULL)
            FROM jobs WHERE {its} {locks.for_update(tx)}""",
        *(account, message_id),
    ):
        request = load_if_whole(stored, Request)
        match on_retraction(
            kind, state, request, is_tried=bool(fence), has_answer=bool(has_answer)
        ):
            case "mark":
                tx.write("UPDATE jobs SET is_retracted = 1 WHERE id = ?", job_id)
            case "drop":
                if heir:
                    _hand_over(tx, job_id, heir)
                tx.write("UPDATE jobs SET is_retracted = 1, error = NULL WHERE id = ?", job_id)
                end(tx, job_id, "cancelled")


def _hand_over(tx: Transaction, job_id: str, heir_seq: int) -> None:
    """The latest of a job's parts takes its place, and carries the others."""
    tx.write(
        """UPDATE jobs SET folded_into = NULL, (state, due_at, error, is_stopped) = (
               SELECT state, due_at, error, is_stopped FROM jobs AS carrier WHERE carrier.id = ?)
           WHERE seq = ?""",
        *(job_id, heir_seq),
    )
    heir = "(SELECT id FROM jobs AS heir WHERE heir.seq = ?)"
    tx.write(f"UPDATE jobs SET folded_into = {heir} WHERE folded_into = ?", heir_seq, job_id)
    tx.announce()


def remark(tx: Transaction, job_id: str, error: str) -> None:
    locks.lanes_of(tx, "id = ?", job_id)
    tx.write("UPDATE jobs SET error = COALESCE(error, ?) WHERE id = ?", error, job_id)
