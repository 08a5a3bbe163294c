"""Queueing a send. One that folds joins the send that is still waiting, if there is one."""

from contextlib import suppress

from threadwise.adapters.store import queue
from threadwise.adapters.store.codec import dump_with_files, load_with_files
from threadwise.adapters.store.database import Transaction
from threadwise.domain.conversation.answer import Answer, BadOutput, joined
from threadwise.domain.routing.targets import Destination, Fold


def add(tx: Transaction, account: str, job_id: str, answer: Answer, to: Destination) -> str | None:
    """Returns the session that the send belongs to."""
    send = queue.NewJob(
        id=job_id,
        kind="send",
        account=account,
        session=to.session,
        address=to.address,
        answer=answer,
        fold=to.fold,
        not_before=to.fold.due_at(tx.now, tx.now) if to.fold else 0,
    )
    earlier = _fold(tx, send.lane, answer, to.fold) if to.fold else None
    queue.add(tx, send)
    if earlier is None:
        return to.session
    earlier_id, session = earlier
    queue.end(tx, job_id, "done")  # its row stays, so that its key is not used again
    tx.run("UPDATE jobs SET folded_into = ? WHERE id = ?", earlier_id, job_id)
    return session


def _fold(tx: Transaction, lane: str, answer: Answer, fold: Fold) -> tuple[str, str] | None:
    """Returns the id and the session of the send that took the answer in."""
    for job_id, session, created_at, earlier in tx.rows(
        f"""SELECT id, session, created_at, answer FROM jobs
            WHERE lane = ? AND {queue.OPEN} AND fence = 0 ORDER BY seq DESC LIMIT 1""",
        lane,
    ):
        with suppress(BadOutput):
            both = joined(load_with_files(tx, job_id, earlier, Answer), answer)
            tx.run(
                "UPDATE jobs SET answer = ?, due_at = ? WHERE id = ?",
                *(dump_with_files(tx, job_id, both), fold.due_at(created_at, tx.now), job_id),
            )
            return job_id, session
    return None
