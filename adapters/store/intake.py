"""Recording a routed message and carrying out its effects."""

from collections.abc import Callable

from attrs import evolve, frozen

from threadwise.adapters.store import queue, transcripts
from threadwise.adapters.store.codec import dump
from threadwise.adapters.store.database import Transaction
from threadwise.adapters.store.memory import StoredMemory
from threadwise.adapters.store.queue import NewJob
from threadwise.domain.conversation import commands
from threadwise.domain.conversation.answer import Answer
from threadwise.domain.inputs.wire import Json
from threadwise.domain.routing.effects import (
    Amend,
    Ask,
    Bounce,
    Effect,
    Note,
    Observe,
    Reset,
    Retract,
    Routed,
    Say,
    Stop,
)
from threadwise.domain.routing.keys import digest
from threadwise.domain.routing.memory import Memory


def record(
    tx: Transaction, account: str, identity: str, route: Callable[[Memory], Routed]
) -> Routed | None:
    """Returns None, and changes nothing, if the message was recorded before."""
    memory = StoredMemory(tx, account)
    routed = route(memory)
    seq = tx.value(
        """INSERT INTO messages
               (account, id, sender, channel, thread, session, verdict, reason, facts, received_at)
           VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (account, id) DO NOTHING RETURNING seq""",
        *(account, routed.id, routed.sender, routed.channel, routed.thread or "", routed.session),
        *(str(routed.decision.verdict), str(routed.decision.reason), dump(routed.facts), tx.now),
    )
    if seq is None:
        return None
    memory.update(routed.remember)
    # With the identity in it, two bots that answer one message do not share idempotency keys.
    cause = _Cause(tx, account, routed.id, seq, job_id=digest(account, identity, routed.id))
    for effect in routed.effects:
        cause.apply(effect)
    return routed


def save_cursor(tx: Transaction, account: str, cursor: Json, *, has_recorded: bool) -> None:
    """Records expire counting from `latest_at`, so it waits for a cursor that has not moved."""
    tx.run(
        """INSERT INTO accounts (name, cursor, heard_at, latest_at) VALUES (?, ?, ?, ?)
           ON CONFLICT (name) DO UPDATE
           SET cursor = excluded.cursor, heard_at = excluded.heard_at, problem = NULL,
               latest_at = CASE WHEN excluded.cursor = accounts.cursor AND excluded.cursor != '{}'
                           THEN accounts.latest_at
                           ELSE COALESCE(excluded.latest_at, accounts.latest_at) END""",
        *(account, dump(cursor), tx.now, tx.now if has_recorded else None),
    )


@frozen
class _Cause:
    tx: Transaction
    account: str
    message_id: str
    message_seq: int
    job_id: str

    def apply(self, effect: Effect) -> None:
        match effect:
            case Ask():
                self._ask(effect)
            case Say():
                self._say(effect, effect.text)
            case Reset():
                self._say(effect, commands.RESET_DONE)
            case Stop():
                stopped = queue.request_stop(self.tx, effect.session)
                self._say(effect, commands.STOPPED if stopped else commands.NOTHING_TO_STOP)
            case Observe():
                transcripts.observe(self.tx, self.account, self.message_seq, effect)
            case Note():
                transcripts.leave_note(self.tx, self.account, self.message_seq, effect)
            case Amend():
                transcripts.amend(self.tx, self.account, effect)
            case Bounce():
                self.tx.run(
                    "UPDATE jobs SET error = ? WHERE id = ?",
                    f"bounced: {self.message_id}",
                    effect.job_id,
                )
            case Retract():
                transcripts.retract(self.tx, self.account, effect.message_id)
                queue.cancel_unstarted(self.tx, self.account, effect.message_id)

    def _ask(self, ask: Ask) -> None:
        turn = NewJob(
            id=self.job_id,
            kind="turn",
            account=self.account,
            session=ask.session,
            address=ask.address,
            request=ask.request,
            message_id=ask.request.message.id,
            message_seq=self.message_seq,
            not_before=ask.not_before,
        )
        is_full = queue.is_full(self.tx, turn.lane)
        if queue.add(self.tx, turn) and ask.notice_if_busy and not is_full:
            self._say(ask, ask.notice_if_busy)
        if is_full:
            queue.end(self.tx, turn.id, "failed", "too many turns were waiting in the session")
            # One notice an hour, or a flood would be answered with a flood.
            evolve(self, job_id=digest(ask.session, str(self.tx.now // 3600)))._say(
                ask, commands.TOO_MANY
            )

    def _say(self, effect: Ask | Say | Reset | Stop, text: str) -> None:
        notice = NewJob(
            id=digest(self.job_id, "notice"),
            kind="reset" if isinstance(effect, Reset) else "notice",
            account=self.account,
            session=effect.session,
            address=effect.address,
            answer=Answer(closing=text),
            message_id=self.message_id,
            message_seq=self.message_seq,
        )
        queue.add(self.tx, notice)
