"""Opening the records for a command, which has no event loop yet."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from threadwise.app.config.registry import StoreSettings, SystemClock
from threadwise.ports.records import Records

T = TypeVar("T")


def with_records(store: StoreSettings, work: Callable[[Records], Awaitable[T]]) -> T:
    async def main() -> T:
        async with store.open_records(SystemClock()) as records:
            return await work(records)

    return asyncio.run(main())
