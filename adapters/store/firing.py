"""Turning the timers that are due into turns."""

from threadwise.adapters.store import locks, reading, writing
from threadwise.adapters.store.database import Transaction
from threadwise.domain.jobs import sequels

_FIRED_AT_ONCE = 50


def fire_timers(tx: Transaction, account: str) -> float | None:
    """Returns the seconds until the next is due."""
    first = """SELECT id, due_at FROM timers WHERE account = ? AND fired_at IS NULL
               ORDER BY due_at LIMIT ?"""
    rows, lanes = tx.rows(first, account, _FIRED_AT_ONCE), reading.StoredQueue(tx, account)
    if not rows or rows[0][1] > tx.now:
        return rows[0][1] - tx.now if rows else None
    locks.account(tx, account)
    for timer_id, due_at in rows:
        if due_at <= tx.now and (timer := lanes.timer(timer_id)):
            for each in sequels.fire(timer, tx.now, lanes):
                writing.write(tx, account, timer.record, each)
    return 0


def lapse(tx: Transaction, account: str, question_id: str) -> None:
    locks.account(tx, account)
    lanes = reading.StoredQueue(tx, account)
    if timer := lanes.timer(question_id):
        for each in sequels.lapse(timer, tx.now, lanes):
            writing.write(tx, account, timer.record, each)
