"""What concurrent transactions lock, and in which order: an account, then lanes, then rows.

Only the holder of an account's lock takes several lanes. Claims, renewals and whatever deletes old
rows skip those that are locked. So a deadlock is rare, and is tried again like any passing failure.
"""

from threadwise.adapters.store.database import Transaction

_ACCOUNT = "hashtext(current_schema() || ' ' || {})"
_LANE = "hashtext({}) & 1023"  # the server has room for only so many locks
_LOCK_ACCOUNT = f"SELECT pg_advisory_xact_lock({_ACCOUNT.format('?')}, -1)"


class AccountNotLocked(Exception):
    """It is too late to take that lock, so the transaction must begin again."""

    def __init__(self, *, is_usual: bool) -> None:
        self.is_usual = is_usual


def account(tx: Transaction, name: str) -> None:
    """For its memory, and for what it has overheard."""
    _take(tx, _LOCK_ACCOUNT, name)


def require_account(tx: Transaction, name: str, *, is_usual: bool = True) -> None:
    """`is_usual` says that the account's later steps will need it too."""
    if tx.is_concurrent and (_LOCK_ACCOUNT, name) not in tx.locks:
        raise AccountNotLocked(is_usual=is_usual)


def lane(tx: Transaction, account: str, name: str) -> None:
    """For adding a job to it, or ending one."""
    key = f"{_ACCOUNT.format('?')}, {_LANE.format('?')}"
    _take(tx, f"SELECT pg_advisory_xact_lock({key})", account, name)


def lanes_of(tx: Transaction, jobs: str, *parameters: str) -> None:
    """`jobs` is SQL of ours."""
    key = f"{_ACCOUNT.format('account')}, {_LANE.format('lane')}"
    _take(tx, f"SELECT pg_advisory_xact_lock({key}) FROM jobs WHERE {jobs}", *parameters)


def for_update(tx: Transaction) -> str:
    return "FOR UPDATE" if tx.is_concurrent else ""


def unless_locked(tx: Transaction, condition: str, table: str = "jobs", key: str = "seq") -> str:
    """The condition, less the rows that another transaction is writing."""
    if not tx.is_concurrent:
        return condition
    return f"({key}) IN (SELECT {key} FROM {table} WHERE {condition} FOR UPDATE SKIP LOCKED)"


def _take(tx: Transaction, sql: str, *parameters: str) -> None:
    if tx.is_concurrent and (sql, *parameters) not in tx.locks:
        tx.locks.add((sql, *parameters))
        tx.write(sql, *parameters)
