"""Looking at the store without creating it, and beside a gateway that uses it."""

import os
from pathlib import Path

from threadwise.adapters.store.database import Database, OlderState
from threadwise.adapters.store.migrate import StateLeftBehind, refuse_to_leave_behind
from threadwise.adapters.store.settings import StoreSettings
from threadwise.adapters.store.sql import SqlStore
from threadwise.ports.checks import Finding
from threadwise.ports.clock import Clock
from threadwise.ports.records import NoState
from threadwise.ports.store import Store, StoreError

_FIXES = {
    "PostgreSQL": "correct url under [store], start the server, and let the user create tables",
    "SQLite": "run as the user who owns the state, or set directory under [store]",
}


async def check(settings: StoreSettings, clock: Clock) -> tuple[Finding, Store | None]:
    """If there is state to read, it comes as a store to `close`, and never to `open`."""
    finding, database = await _open(settings, clock)
    if settings.url and finding.status == "ok":
        try:
            await refuse_to_leave_behind(settings.directory, database)
        except StateLeftBehind as left:
            finding = Finding("fault", "PostgreSQL", f"store.url: {left.problem}", left.fix)
    return finding, SqlStore(database, history_length=0) if database else None


async def _open(settings: StoreSettings, clock: Clock) -> tuple[Finding, Database | None]:
    topic = "PostgreSQL" if settings.url else "SQLite"
    place = "the database" if settings.url else settings.directory
    database = settings.database(clock, as_operator=True)
    try:
        if settings.directory and not settings.url:
            _require_writable(settings.directory)
        await database.open()
    except NoState:
        return Finding("ok", topic, f"the first run will create the state in {place}"), None
    except OlderState as error:
        return Finding("warning", topic, str(error), "restart the gateway on this version"), None
    except StoreError as error:
        return Finding("fault", topic, str(error), _FIXES[topic]), None
    return Finding("ok", topic, f"the state in {place} opens"), database


def _require_writable(directory: Path) -> None:
    nearest = next(filter(os.path.lexists, (directory, *directory.parents)))
    if not os.access(nearest, os.W_OK) or not nearest.is_dir():
        raise StoreError(f"{nearest} is not a folder that this user can write to")
