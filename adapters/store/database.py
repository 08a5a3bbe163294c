"""What the store's SQL needs from a database. Transactions run one at a time, in every process."""

from collections.abc import Callable
from typing import Any, Literal, Protocol, TypeVar

from attrs import define

from threadwise.ports.store import StoreError

T = TypeVar("T")

Role = Literal["gateway", "pages", "command", "migration"]
"""Who opens a database. Only a gateway waits an outage out. `pages` is its HTTP side."""


@define
class Transaction:
    """SQL with `?` placeholders. `now` is the time at which the transaction began."""

    execute: Callable[[str, tuple[Any, ...]], Any]
    now: float
    follows_outage: bool = False
    has_news: bool = False
    """Every gateway should look for work once this has committed."""
    news_is_claimed: bool = False
    """This gateway need not: it has claimed since, in this very transaction."""

    def announce(self) -> None:
        self.has_news, self.news_is_claimed = True, False

    def run(self, sql: str, *parameters: Any) -> int:
        """Returns the number of rows changed."""
        return int(self.execute(sql, parameters).rowcount)

    def rows(self, sql: str, *parameters: Any) -> list[Any]:
        return list(self.execute(sql, parameters).fetchall())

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

    async def transact(self, work: Callable[[Transaction], T]) -> T:
        """Run `work` atomically; it is durable once this returns.

        It may share its transaction with other work, and may run more than once.
        """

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
