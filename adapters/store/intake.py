"""Recording a routed message and making the writes that its effects ask for."""

from collections.abc import Callable, Sequence
from typing import Any

from attrs import evolve

from threadwise.adapters.store import reading, writing
from threadwise.adapters.store.codec import dump
from threadwise.adapters.store.database import Transaction
from threadwise.adapters.store.memory import StoredMemory
from threadwise.domain.inputs.wire import Json
from threadwise.domain.jobs.queueing import Cause, plan
from threadwise.domain.jobs.writes import NewJob
from threadwise.domain.routing import headings
from threadwise.domain.routing.effects import Routed
from threadwise.domain.routing.memory import Memory


def record(
    tx: Transaction, account: str, identity: str, routes: Sequence[Callable[[Memory], Routed]]
) -> tuple[list[Routed], list[NewJob]]:
    """The messages that were not recorded before, and the jobs that they have added."""
    memory, lanes = StoredMemory(tx, account), reading.StoredQueue(tx, account)
    recorded, jobs = [], []
    for route in routes:
        routed = route(memory)
        if (seq := _insert(tx, account, routed)) is None:
            continue
        recorded.append(routed)
        memory.update(routed.remember)
        for effect in routed.effects:
            for write in plan(effect, Cause(account, identity, routed.id, tx.now), lanes):
                writing.write(tx, account, seq, write)
                jobs += [write] if isinstance(write, NewJob) else []
    memory.save()
    return recorded, jobs


def _insert(tx: Transaction, account: str, routed: Routed) -> Any:
    heading = headings.to_keep(routed.heading, routed.decision)
    rest = evolve(heading, channel_name="", opening="")
    return tx.value(
        """INSERT INTO messages (account, id, sender, channel, thread, session, verdict, reason, facts,
                                 received_at, channel_name, opening, heading)
           VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
           ON CONFLICT (account, id) DO NOTHING RETURNING seq""",
        *(account, routed.id, routed.sender, routed.channel, routed.thread or "", routed.session),
        *(str(routed.decision.verdict), str(routed.decision.reason), dump(routed.facts), tx.now),
        *(heading.channel_name or None, heading.opening or None, dump(rest)),
    )


def save_cursor(tx: Transaction, account: str, cursor: Json, *, has_recorded: bool) -> None:
    """Records expire counting from `latest_at`, so it waits for a cursor that has not moved."""
    tx.write(
        """INSERT INTO accounts (name, cursor, heard_at, latest_at) VALUES (?, ?, ?, ?)
           ON CONFLICT (name) DO UPDATE
           SET cursor = excluded.cursor, heard_at = excluded.heard_at, problem = NULL,
               latest_at = CASE WHEN excluded.cursor = accounts.cursor AND excluded.cursor != '{}'
                           THEN accounts.latest_at
                           ELSE COALESCE(excluded.latest_at, accounts.latest_at) END""",
        *(account, dump(cursor), tx.now, tx.now if has_recorded else None),
    )
