"""The jobs of a burst's earlier messages, which the job of its last one carries."""

from threadwise.adapters.store.codec import load_with_files
from threadwise.adapters.store.database import Transaction
from threadwise.domain.routing.effects import Request

_CARRIED = "jobs WHERE folded_into = ? AND request IS NOT NULL ORDER BY seq"


def gather(tx: Transaction, job_id: str, into: str) -> None:
    """A part keeps its request until the job that carries it has an answer."""
    sql = "UPDATE jobs SET state = 'done', folded_into = ? WHERE id = ? OR folded_into = ?"
    tx.write(sql, into, job_id, job_id)


def parts_of(tx: Transaction, job_id: str) -> list[Request]:
    rows = tx.rows(f"SELECT id, request FROM {_CARRIED}", job_id)
    return [load_with_files(tx, part, stored, Request) for part, stored in rows]


def ids_of(tx: Transaction, job_id: str) -> tuple[str, ...]:
    return tuple(part for (part,) in tx.rows(f"SELECT id FROM {_CARRIED}", job_id))


def undeleted(tx: Transaction, job_id: str) -> dict[str, int]:
    """The record of each message of the job's burst that is still there, by the message's id."""
    sql = """SELECT message_id, message_seq FROM jobs
             WHERE (id = ? OR folded_into = ?) AND is_retracted = 0"""
    return dict(tx.rows(sql, job_id, job_id))


def drop_parts(tx: Transaction, job_id: str) -> None:
    tx.write("DELETE FROM files WHERE job IN (SELECT id FROM jobs WHERE folded_into = ?)", job_id)
    tx.write("UPDATE jobs SET request = NULL WHERE folded_into = ?", job_id)


def pass_on(tx: Transaction, job_id: str, heir: str) -> None:
    """One of a job's parts takes its place, and carries the others."""
    tx.write(
        """UPDATE jobs SET folded_into = NULL, (state, due_at, error, is_stopped) = (
               SELECT state, due_at, error, is_stopped FROM jobs AS carrier WHERE carrier.id = ?)
           WHERE id = ?""",
        *(job_id, heir),
    )
    tx.write("UPDATE jobs SET folded_into = ? WHERE folded_into = ?", heir, job_id)
    tx.announce()
