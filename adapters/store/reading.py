"""Answering what the queue's rules ask."""

from contextlib import suppress

from attrs import frozen

from threadwise.adapters.store import locks, memory, parts, timers
from threadwise.adapters.store.codec import UNDECODABLE, load_if_whole, load_with_files
from threadwise.adapters.store.database import Transaction
from threadwise.adapters.store.queue import OPEN
from threadwise.domain.conversation.answer import Answer
from threadwise.domain.jobs.bursts import gathered
from threadwise.domain.jobs.reads import (
    StoredTimer,
    UnansweredMessage,
    UnansweredTurn,
    UntriedTurn,
    WaitingSend,
)
from threadwise.domain.routing.effects import Request


@frozen
class StoredQueue:
    """A lane is locked as it is asked about, so the answer holds until the commit."""

    tx: Transaction
    account: str

    def length(self, lane: str, at_most: int, /) -> int:
        locks.lane(self.tx, self.account, lane)
        some = f"SELECT 1 FROM jobs WHERE lane = ? AND {OPEN} LIMIT ?"
        return int(self.tx.value(f"SELECT COUNT(*) FROM ({some}) AS waiting", lane, at_most))

    def has_reset(self, lane: str, /) -> bool:
        locks.lane(self.tx, self.account, lane)
        sql = f"SELECT 1 FROM jobs WHERE lane = ? AND {OPEN} AND kind = 'reset' LIMIT 1"
        return bool(self.tx.value(sql, lane))

    def unanswered_turns(
        self, lane: str, also_of: tuple[str, str] | None, /
    ) -> list[UnansweredTurn]:
        whose, values = "lane = ?", [lane]
        if also_of:
            whose, values = f"(lane = ? OR {_theirs('jobs')})", [lane, self.account, *also_of]
        locks.lanes_of(self.tx, where := f"{OPEN} AND {whose} AND answer IS NULL", *values)
        rows = self.tx.rows(f"SELECT id, session, state FROM jobs WHERE {where}", *values)
        return [UnansweredTurn(id_, session, state != "queued") for id_, session, state in rows]

    def untried_turn(self, lane: str, /) -> UntriedTurn | None:
        locks.lane(self.tx, self.account, lane)
        for job_id, is_untouched, state, stored in self.tx.rows(
            f"""SELECT id, fence = 0 AND is_stopped = 0, state, request FROM jobs
                WHERE lane = ? AND {OPEN} ORDER BY seq DESC LIMIT 1 {locks.for_update(self.tx)}""",
            lane,
        ):
            if is_untouched and (request := load_if_whole(stored, Request)):
                return UntriedTurn(job_id, request, is_first=state == "ready")
        return None

    def timers(self, session: str, /) -> list[StoredTimer]:
        return timers.unfired(self.tx, "timers.session = ?", session)

    def questions_of(self, sender: str, channel: str, /) -> list[StoredTimer]:
        where = f"questions.id IS NOT NULL AND {_theirs('timers')}"
        return timers.unfired(self.tx, where, self.account, sender, channel)

    def timer(self, timer_id: str, /) -> StoredTimer | None:
        for timer in timers.unfired(self.tx, "timers.id = ?", timer_id):
            if timer.account == self.account:
                return timer
            locks.account(self.tx, timer.account)
            return self.of(timer.account).timer(timer_id)
        return None

    def of(self, account: str, /) -> "StoredQueue":
        return StoredQueue(self.tx, account)

    def is_paused(self, session: str, /) -> bool:
        return memory.is_paused(self.tx, self.account, session)

    def unanswered_messages(self, lane: str, /) -> list[UnansweredMessage]:
        locks.lane(self.tx, self.account, lane)
        found = []
        for job_id, state, record, stored in self.tx.rows(
            f"""SELECT id, state, message_seq, request FROM jobs
                WHERE lane = ? AND {OPEN} AND answer IS NULL
                AND (caused_by = 'message' OR state = 'running') ORDER BY seq""",
            lane,
        ):
            if request := load_if_whole(stored, Request):
                whole = gathered([*parts.parts_of(self.tx, job_id), request])
                found.append(UnansweredMessage(job_id, state != "queued", record, whole))
        return found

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


def _theirs(table: str) -> str:
    """A condition that takes an account, a sender and a channel."""
    return f"""{table}.account = ? AND EXISTS (
        SELECT 1 FROM messages WHERE messages.seq IN ({table}.message_seq, {table}.origin_seq)
        AND messages.sender = ? AND messages.channel = ?)"""
