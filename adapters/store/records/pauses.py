"""The sessions that are paused, and an operator's pause or resume."""

import json
from functools import cache

from threadwise.adapters.store import locks, memory, reading, writing
from threadwise.adapters.store.database import Transaction
from threadwise.domain.audit.records import PauseChange, PauseRecord
from threadwise.domain.jobs.queueing import Cause, plan
from threadwise.domain.routing import pauses
from threadwise.domain.routing.effects import Routed
from threadwise.domain.routing.keys import split_key
from threadwise.domain.routing.pauses import OPERATOR, PAUSED, Paused
from threadwise.domain.routing.slots import slot_of
from threadwise.domain.routing.verdict import Reason, observe

# A review channel's account has records under the session too, and is not its owner.
_OWNERS = (
    "SELECT account FROM sessions WHERE key = ?",
    "SELECT account FROM history WHERE session = ?",
    "SELECT account FROM jobs WHERE session = ? AND kind = 'turn'",
    "SELECT account FROM messages WHERE session = ? AND reason NOT IN ('choice', 'may_not_decide')",
)
_NO_MESSAGE = Routed(id="", sender=OPERATOR, channel="", decision=observe(Reason.PAUSED))


def in_force(tx: Transaction, account: str | None = None) -> list[PauseRecord]:
    """The oldest first."""

    @cache
    def by_key() -> dict[str, str]:
        sql = """SELECT key FROM sessions UNION SELECT scope FROM observed
                 UNION SELECT session FROM messages WHERE session IS NOT NULL"""
        return {memory.pause_key(session): session for (session,) in tx.rows(sql)}

    found = []
    for owner, key, stored in tx.rows(
        f"SELECT account, key, value FROM memory WHERE {memory.IS_PAUSE}"
    ):
        if account in (None, owner) and slot_of(key, value := json.loads(stored)):
            name = split_key(key)[1]
            session = name if "/" in name else by_key().get(key, name)  # a long key is a digest
            found.append(PauseRecord(owner, session, Paused(**value)))
    return sorted(found, key=lambda each: (each.paused.since, each.session))


def of(tx: Transaction, account: str, session: str) -> PauseRecord | None:
    paused = PAUSED.get(memory.StoredMemory(tx, account, lock=lambda *_: None), session)
    return PauseRecord(account, session, paused) if paused else None


def change(tx: Transaction, session: str, note: str | None) -> PauseChange | None:
    """With a `note` it pauses, and with None it resumes."""
    if (account := _owner(tx, session)) is None:
        return None
    locks.account(tx, account)
    remembered, lanes = memory.StoredMemory(tx, account), reading.StoredQueue(tx, account)
    if note is not None:
        paused = Paused(by=OPERATOR, since=tx.now, note=note)
        routed = pauses.pausing(_NO_MESSAGE, session, paused, remembered)
    elif PAUSED.get(remembered, session):
        routed = pauses.resuming(_NO_MESSAGE, session)
    else:
        routed = _NO_MESSAGE
    remembered.update(routed.remember)
    remembered.save()
    for effect in routed.effects:
        for write in plan(effect, Cause(account, OPERATOR, "", tx.now), lanes):
            writing.write(tx, account, None, write)
    return PauseChange(account, PAUSED.get(remembered, session), bool(routed.effects))


def _owner(tx: Transaction, session: str) -> str | None:
    sql = f"SELECT account FROM memory WHERE {memory.IS_PAUSE} AND key = ?"
    owner: str | None = tx.value(sql, memory.pause_key(session))
    for sql in _OWNERS:
        owner = owner or tx.value(f"{sql} LIMIT 1", session)
    return owner
