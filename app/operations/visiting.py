"""A visit to the state, whether or not a gateway is running on it."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from threadwise.adapters.clock import SystemClock
from threadwise.adapters.store.database import Database, T
from threadwise.adapters.store.settings import StoreSettings
from threadwise.ports.clock import Clock


@asynccontextmanager
async def visiting(settings: StoreSettings, clock: Clock) -> AsyncIterator[Database]:
    database = settings.database(clock, as_operator=True)
    await database.open()
    try:
        yield database
    finally:
        await database.close()


def visit(settings: StoreSettings, work: Callable[[Database], Awaitable[T]]) -> T:
    """For a command, which has no event loop yet."""

    async def main() -> T:
        async with visiting(settings, SystemClock()) as database:
            return await work(database)

    return asyncio.run(main())
