"""An account's seat: the right to listen to it, which one gateway holds at a time."""

from collections.abc import Callable

from threadwise.adapters.store import locks
from threadwise.adapters.store.database import Transaction
from threadwise.ports.store import LeaseLost


def take(tx: Transaction, account: str, worker: str, lease_seconds: float) -> bool:
    """Take the seat if it is free."""
    return bool(
        tx.run(
            """INSERT INTO accounts (name, began_at, seated, held_until, problem)
               VALUES (?, ?, ?, ?, 'starting')
               ON CONFLICT (name) DO UPDATE
               SET seated = excluded.seated, held_until = excluded.held_until,
                   problem = CASE accounts.seated WHEN excluded.seated THEN accounts.problem
                             ELSE excluded.problem END
               WHERE accounts.seated IS NULL OR accounts.seated = ? OR accounts.held_until <= ?""",
            *(account, tx.now, worker, tx.now + lease_seconds, worker, tx.now),
        )
    )


def keep(tx: Transaction, account: str, worker: str, lease_seconds: float) -> bool:
    """False if another gateway has had the seat meanwhile, even if it is free again."""
    sql = "UPDATE accounts SET held_until = ? WHERE name = ? AND seated = ?"
    return bool(tx.run(sql, tx.now + lease_seconds, account, worker))


def ask_for_check(tx: Transaction, account: str, worker: str) -> Callable[[], None]:
    """What it returns raises LeaseLost if another gateway has the seat. None can take it meanwhile."""
    holders = tx.ask(f"SELECT seated FROM accounts WHERE name = ? {locks.for_update(tx)}", account)

    def check() -> None:
        if any(holder not in (None, worker) for (holder,) in holders()):
            raise LeaseLost(account)

    return check


def leave(tx: Transaction, worker: str) -> None:
    tx.announce()
    # The name stays, so that an earlier holder that wakes from a stall sees that it was replaced.
    tx.run("UPDATE accounts SET held_until = 0 WHERE seated = ?", worker)


def clear(tx: Transaction) -> None:
    tx.run("UPDATE accounts SET seated = NULL")
