"""Taking words out of titles and of the search index, where no trigger does."""

from threadwise.adapters.store.database import Transaction
from threadwise.adapters.store.search_schema import BLANK
from threadwise.domain.routing.effects import Amend
from threadwise.domain.routing.headings import opening_of

_MERGED_PAGES = 200
# The record of an edit that made the bot answer has the edit's id, and its turn the message's.
_OPENS = """opening IS NOT NULL AND seq IN (
    SELECT seq FROM messages WHERE account = ? AND id = ?
    UNION SELECT message_seq FROM jobs WHERE account = ? AND message_id = ? AND caused_by = 'message')"""


def jobs(tx: Transaction, where: str, *parameters: str) -> None:
    """For jobs that have ended and yet change. `where` is SQL of ours."""
    documents = f"SELECT COALESCE(message_seq, -seq) FROM jobs WHERE {where}"
    tx.write(f"{BLANK} id IN ({documents})", *parameters)


def amend(tx: Transaction, account: str, edit: Amend) -> None:
    opening, its = opening_of(edit.text) or None, (account, edit.message_id)
    sql = f"UPDATE messages SET opening = ? WHERE sender = ? AND {_OPENS}"
    tx.write(sql, opening, edit.sender, *its, *its)
    jobs(tx, "account = ? AND message_id = ?", *its)


def retract(tx: Transaction, account: str, message_id: str) -> None:
    its = (account, message_id)
    tx.write(f"UPDATE messages SET opening = NULL WHERE {_OPENS}", *its, *its)
    jobs(tx, "account = ? AND message_id = ?", *its)


def reset(tx: Transaction, session: str) -> None:
    sql = "UPDATE messages SET opening = NULL WHERE opening IS NOT NULL AND session = ?"
    tx.write(sql, session)


def compact(tx: Transaction) -> bool:
    """FTS5 only marks a term as deleted until it merges. True while there is more to merge."""
    if tx.is_concurrent:  # PostgreSQL's vacuum does it
        return False
    before = tx.value("SELECT total_changes()")
    tx.write("INSERT INTO search_index (search_index, rank) VALUES ('merge', ?)", -_MERGED_PAGES)
    return bool(tx.value("SELECT total_changes()") - before > 1)
