"""The `[store]` table."""

import re
from collections.abc import AsyncIterator, Collection, Iterator, Mapping
from contextlib import asynccontextmanager
from functools import partial
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import unquote

from attrs import field, frozen

from threadwise.adapters.clock import SystemClock
from threadwise.adapters.store import stranded
from threadwise.adapters.store.database import Database, Role
from threadwise.adapters.store.renaming import rename, stored_accounts
from threadwise.adapters.store.sqlite import SqliteFile
from threadwise.adapters.store.state_folder import holds_state
from threadwise.domain.audit.renaming import StoredAccount
from threadwise.domain.inputs.settings import ConfigError, Fault, Settings
from threadwise.ports.checks import Finding
from threadwise.ports.clock import Clock
from threadwise.ports.store import Store

if TYPE_CHECKING:  # serving does without
    from threadwise.ports.records import Records

POSTGRES_SCHEMES = ("postgresql://", "postgres://")
_CLOCK = SystemClock()


@frozen(kw_only=True)
class StoreSettings(Settings):
    url: str | None = field(default=None, repr=False)
    directory: Path | None = None

    @classmethod
    def faults(cls, values: Mapping[str, Any]) -> Iterator[Fault]:
        if (url := values.get("url")) is None:
            return
        if not url.startswith(POSTGRES_SCHEMES):
            yield "url", "must start with postgresql://; for SQLite leave it out, or set directory"
        elif find_spec("psycopg") is None:
            yield "url", 'needs the "postgres" extra: pip install ".[postgres]"'
        elif not _is_readable(url):
            yield "url", "is not a valid PostgreSQL URL; special characters need %-escapes"

    @classmethod
    def at(cls, place: str | PathLike[str]) -> Self:
        if isinstance(place, str) and place.startswith(POSTGRES_SCHEMES):
            return cls(url=place)
        return cls(directory=Path(place))

    def secrets(self) -> set[str]:
        password = re.search(r"://[^:/@]*:([^@]+)@|[?&]password=([^&]+)", self.url or "")
        written = (password[1] or password[2]) if password else ""
        return {self.url or "", written, unquote(written)} - {""}

    def database(self, clock: Clock, role: Role = "gateway") -> Database:
        if self.url is None:
            return SqliteFile(
                self.directory or Path("threadwise-state"), clock, as_operator=role != "gateway"
            )
        from threadwise.adapters.store.postgres import Postgres

        return Postgres(self.url, clock, role)

    @asynccontextmanager
    async def _open(self, clock: Clock = _CLOCK, role: Role = "command") -> AsyncIterator[Database]:
        database = self.database(clock, role)
        await database.open()
        try:
            yield database
        finally:
            await database.close()

    @asynccontextmanager
    async def open_records(
        self, clock: Clock = _CLOCK, role: Role = "command"
    ) -> AsyncIterator["Records"]:
        from threadwise.adapters.store.records.sql import SqlRecords

        async with self._open(clock, role) as database:
            yield SqlRecords(database)

    async def check(self, clock: Clock) -> tuple[Finding, Store | None]:
        from threadwise.adapters.store.checks import check

        return await check(self.database(clock, "command"), self.directory, self.url)

    async def migrate(self) -> int:
        from threadwise.adapters.store.migrate import move

        if not (self.url and self.directory):
            raise ConfigError([("store.url", "is required: it names the database to move to")])
        return await move(self.directory, self.database(_CLOCK, "migration"), _CLOCK)

    async def stored_accounts(self) -> list[StoredAccount]:
        async with self._open() as database:
            return await database.read(partial(stored_accounts, is_shared=database.is_shared))

    async def awaited_agents(self, accounts: Collection[str]) -> set[str]:
        async with self._open() as database:
            return await database.read(partial(stranded.awaited_agents, accounts=accounts))

    def folders_left_behind(self, config: Path) -> list[Finding]:
        if self.url or not self.directory:
            return []
        return list(stranded.folders_beside(self.directory, config))

    async def rename(self, old: str, new: str, retention_days: float) -> bool:
        """Returns whether both names had a state."""
        # As a gateway, it holds the lock that keeps gateways off a folder.
        role: Role = "gateway" if not self.url and holds_state(self.directory) else "command"
        async with self._open(role=role) as database:
            return await database.transact(
                lambda tx: rename(tx, old, new, retention_days, is_shared=database.is_shared)
            )

    def has_unused_state(self) -> bool:
        return bool(self.url) and holds_state(self.directory)


def _is_readable(url: str) -> bool:
    """Checked here because libpq's own message would repeat the URL, password and all."""
    from psycopg import ProgrammingError, conninfo

    try:
        return "@" not in str(conninfo.conninfo_to_dict(url).get("host", ""))
    except ProgrammingError:
        return False
