"""Looking at the store without creating it, and beside a gateway that uses it."""

import os
from pathlib import Path

from threadwise.adapters.store.database import Database, OlderState
from threadwise.adapters.store.migrate import StateLeftBehind, refuse_to_leave_behind
from threadwise.adapters.store.sql import SqlStore
from threadwise.adapters.store.state_folder import read_only_files
from threadwise.ports.checks import Finding
from threadwise.ports.store import NoState, Store, StoreError

_FIXES = {
    "PostgreSQL": "correct url under [store], start the server, and let the user create tables",
    "SQLite": "run as the user who owns the state, or set directory under [store]",
}


async def check(
    database: Database, directory: Path | None, url: str | None
) -> tuple[Finding, Store | None]:
    """If there is state to read, it comes as a store to `close`, and never to `open`."""
    topic, place = ("PostgreSQL", "the database") if database.is_shared else ("SQLite", directory)
    try:
        if directory and not database.is_shared:
            _require_writable(directory)
        await database.open()
        opened, detail = database, f"the state in {place} opens"
    except NoState:
        opened, detail = None, f"the first run will create the state in {place}"
    except OlderState as error:
        return Finding("warning", topic, str(error), "restart the gateway on this version"), None
    except StoreError as error:
        return Finding("fault", topic, str(error), _FIXES[topic]), None
    finding = Finding("ok", topic, detail)
    if url:
        from threadwise.adapters.store.postgres_listener import POLLING, is_pooled_by_transaction

        if await is_pooled_by_transaction(url):
            fix = "if that is too slow, connect directly or through a pooler in session mode"
            finding = Finding("warning", topic, f"{detail}; {POLLING}", fix)
    try:
        if database.is_shared:
            await refuse_to_leave_behind(directory, opened)
    except StateLeftBehind as left:
        finding = Finding("fault", topic, f"store.url: {left.problem}", left.fix)
    return finding, SqlStore(opened, history_length=0) if opened else None


def _require_writable(directory: Path) -> None:
    nearest = next(filter(os.path.lexists, (directory, *directory.parents)))
    if not os.access(nearest, os.W_OK) or not nearest.is_dir():
        raise StoreError(f"{nearest} is not a folder that this user can write to")
    if problem := read_only_files(directory):
        raise StoreError(problem)
