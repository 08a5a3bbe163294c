"""What the store's SQL needs from a database."""

from collections.abc import Callable
from typing import Any, Protocol, TypeVar

from attrs import frozen

T = TypeVar("T")


@frozen
class Transaction:
    """SQL with `?` placeholders. `now` is the time at which the transaction began."""

    execute: Callable[[str, tuple[Any, ...]], Any]
    now: float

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
    async def open(self) -> None:
        """Connect and migrate."""

    async def transact(self, work: Callable[[Transaction], T]) -> T:
        """Run `work` as one transaction, which is durable once this returns."""

    async def close(self) -> None: ...


def placeholders(count: int) -> str:
    return ", ".join("?" * count)
