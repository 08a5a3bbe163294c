"""Deleting what is old, a little in each transaction."""

from threadwise.adapters.store.database import Transaction, placeholders
from threadwise.adapters.store.queue import OPEN

_AT_ONCE = 500


def expire_some(tx: Transaction, records_seconds: float, sessions_seconds: float) -> bool:
    """Returns whether there may be more."""
    records, sessions = tx.now - records_seconds, tx.now - sessions_seconds
    old_jobs = tx.rows(
        f"SELECT id FROM jobs WHERE created_at < ? AND NOT {OPEN} LIMIT ?", records, _AT_ONCE
    )
    delete_jobs(tx, [job_id for (job_id,) in old_jobs])
    # A transport may repeat its latest events however long ago they came, so their ids stay.
    latest = tx.rows("SELECT name, latest_at FROM accounts WHERE latest_at IS NOT NULL")
    return len(old_jobs) == _AT_ONCE or any(
        tx.run(
            f"DELETE FROM {table} WHERE ({key}) IN (SELECT {key} FROM {table} WHERE {old} LIMIT ?)",
            *values,
            _AT_ONCE,
        )
        == _AT_ONCE
        for table, key, old, *values in [
            *(
                ("messages", "seq", "account = ? AND received_at < ?", name, at - records_seconds)
                for name, at in latest
            ),
            ("observed", "seq", "written_at < ?", records),
            ("notes", "scope, kind", "written_at < ?", records),
            ("history", "seq", "written_at < ?", sessions),
            ("sessions", "key", "updated_at < ?", sessions),
            ("memory", "account, key", "updated_at < ?", sessions),
            ("vault", "account, key", "expires_from < ?", sessions),
        ]
    )


def delete_jobs(tx: Transaction, job_ids: list[str]) -> None:
    for table, column in (("steps", "job"), ("files", "job"), ("jobs", "id")) if job_ids else ():
        tx.run(f"DELETE FROM {table} WHERE {column} IN ({placeholders(len(job_ids))})", *job_ids)
