"""The `[store]` table."""

import re
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import unquote

from attrs import field, frozen

from threadwise.adapters.clock import SystemClock
from threadwise.adapters.store.database import Database, Role
from threadwise.adapters.store.sqlite import SqliteFile
from threadwise.adapters.store.state_folder import holds_state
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
    async def open_records(
        self, clock: Clock = _CLOCK, role: Role = "command"
    ) -> AsyncIterator["Records"]:
        from threadwise.adapters.store.records.sql import SqlRecords

        database = self.database(clock, role)
        await database.open()
        try:
            yield SqlRecords(database)
        finally:
            await database.close()

    async def check(self, clock: Clock) -> tuple[Finding, Store | None]:
        from threadwise.adapters.store.checks import check

        return await check(self.database(clock, "command"), self.directory, self.url)

    async def migrate(self) -> int:
        from threadwise.adapters.store.migrate import move

        if not (self.url and self.directory):
            raise ConfigError([("store.url", "is required: it names the database to move to")])
        return await move(self.directory, self.database(_CLOCK, "migration"), _CLOCK)

    def has_unused_state(self) -> bool:
        return bool(self.url) and holds_state(self.directory)


def _is_readable(url: str) -> bool:
    """Checked here because libpq's own message would repeat the URL, password and all."""
    from psycopg import ProgrammingError, conninfo

    try:
        return "@" not in str(conninfo.conninfo_to_dict(url).get("host", ""))
    except ProgrammingError:
        return False
