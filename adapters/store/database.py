"""What the store's SQL needs from a database."""

from collections.abc import Callable, Collection
from typing import Any, Literal, Protocol, TypeVar

from attrs import Factory, define

from threadwise.ports.store import StoreError

T = TypeVar("T")

Role = Literal["gateway", "pages", "command", "migration"]
"""Who opens a database. Only a gateway waits an outage out. `pages` is its HTTP side."""


Mode = Literal["alone", "durable", "riding", "unflushed", "lazy"]
"""How work is committed.

- alone: durably, and beside no other transaction in any process. It needs no locks of its own.
- durable: perhaps beside others, so it takes the locks in locks.py.
- riding: the same, in one commit with work that is about to begin, if there is any.
- unflushed: power loss may undo it, until a durable commit has followed.
- lazy: the same, and it may wait a moment to share that one.
"""


@define
class Transaction:
    """SQL with `?` placeholders. `now` is the time at which the transaction began.

    A server is waited for only when a result is needed, so what needs none goes through `write`.
    """

    execute: Callable[[str, tuple[Any, ...]], Any]
    now: float
    follows_outage: bool = False
    is_concurrent: bool = False
    """Other transactions may be running."""
    locks: set[tuple[str, ...]] = Factory(set)
    news: set[str] = Factory(set)
    """The accounts for which gateways should look for work, once this has committed."""
    has_looked: bool = False
    """This gateway need not: it has claimed since, in this very transaction."""

    def announce(self, account: str = "") -> None:
        self.news.add(account)
        self.has_looked = False

    def write(self, sql: str, *parameters: Any) -> None:
        self.execute(sql, parameters)

    def run(self, sql: str, *parameters: Any) -> int:
        """Returns the number of rows changed."""
        return int(self.execute(sql, parameters).rowcount)

    def ask(self, sql: str, *parameters: Any) -> Callable[[], list[Any]]:
        """Several queries that are asked before any is read cost one round trip."""
        result = self.execute(sql, parameters)
        return result.fetchall if self.is_concurrent else result.fetchall().copy  # type: ignore[no-any-return]

    def rows(self, sql: str, *parameters: Any) -> list[Any]:
        return self.execute(sql, parameters).fetchall()  # type: ignore[no-any-return]

    def value(self, sql: str, *parameters: Any) -> Any:
        """The first column of the first row, or None."""
        rows = self.rows(sql, *parameters)
        return rows[0][0] if rows else None


class Database(Protocol):
    @property
    def is_shared(self) -> bool:
        """Whether several gateways may use it at once."""

    @property
    def outage(self) -> str | None:
        """Why transactions are waiting, if they are."""

    async def open(self) -> None:
        """Connect and migrate."""

    async def transact(self, work: Callable[[Transaction], T], mode: Mode = "alone") -> T:
        """Run `work` atomically. It may share its transaction, and may run more than once."""

    async def read(self, work: Callable[[Transaction], T]) -> T:
        """Run `work` on a snapshot. However long it takes, it holds up no other connection."""

    async def has_gateway(self) -> bool:
        """For an operator: False if it is certain that no gateway is running."""

    async def write_fault(self) -> str | None:
        """For an operator: why a gateway cannot write, which it then cannot record either."""

    async def scrub(self) -> bool:
        """Remove what copies of deleted rows can be removed. False if some may be left."""

    async def changed(self) -> None:
        """Wait until another process may have left work."""

    async def close(self) -> None: ...


class Outage(Exception):
    """The database cannot be used just now."""


class Stalled(Outage):
    """It kept a transaction waiting too long, and would any other."""


class OlderState(StoreError):
    """An operator found state that only a gateway may upgrade."""


def placeholders(count: int) -> str:
    return ", ".join("?" * count)


def value_rows(count: int, columns: int) -> str:
    return ", ".join([f"({placeholders(columns)})"] * count)


def needs_flush(modes: Collection[Mode]) -> bool:
    return any(mode not in ("unflushed", "lazy") for mode in modes)
