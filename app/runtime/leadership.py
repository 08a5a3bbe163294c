"""Leading or following on one account: listen to it while holding its seat, and otherwise stand by.

A gateway that stands by works on the account's jobs too, unless the account has a single writer.
"""

import logging
from collections.abc import Callable, Sequence

from threadwise.app.logs import log
from threadwise.app.runtime.connection import Connection, Status
from threadwise.app.runtime.intake import listen
from threadwise.app.runtime.tasks import background_tasks
from threadwise.domain.jobs import backoff
from threadwise.domain.routing.effects import Routed
from threadwise.ports.clock import Clock
from threadwise.ports.store import RENEWAL_SECONDS, LeaseLost, Store
from threadwise.ports.transport import AccountRefused

OnChange = Callable[[Sequence[Routed]], None]

_RECONNECT_SECONDS = 300


async def lead_or_follow(
    connection: Connection, store: Store, clock: Clock, on_change: OnChange
) -> None:
    while True:
        if not await store.take_seat(connection.name):
            async with background_tasks(_stand_by(connection, store, clock, on_change)):
                while not await store.take_seat(connection.name):
                    await clock.sleep(RENEWAL_SECONDS)
        try:
            async with background_tasks(_keep_seat(connection, store, clock)):
                await listen(connection, store, clock, on_change)
        except LeaseLost:
            log(logging.WARNING, "taken over", account=connection.name)
            if connection.status is Status.WORKING:
                connection.become(Status.RESTING)
            if connection.has_single_writer:
                await connection.start_afresh()


async def _keep_seat(connection: Connection, store: Store, clock: Clock) -> None:
    while store.is_shared:
        await clock.sleep(RENEWAL_SECONDS)
        if not await store.take_seat(connection.name):
            raise LeaseLost(connection.name)


async def _stand_by(
    connection: Connection, store: Store, clock: Clock, on_change: OnChange
) -> None:
    # The listener logs in first, so that all share its device.
    while await store.cursor(connection.name) is None:
        await clock.sleep(RENEWAL_SECONDS / 4)
    log(logging.INFO, "standing by", account=connection.name)
    failures = 0
    while True:
        try:
            if not connection.has_single_writer:
                await connection.connect()
            connection.become(Status.RESTING if connection.has_single_writer else Status.WORKING)
            failures = 0
            on_change([])
        except Exception as error:
            if isinstance(error, AccountRefused) and connection.status is Status.STARTING:
                raise
            failures += 1
            connection.go_down(str(error))
            log(logging.WARNING, "down", account=connection.name, error=error)
        await clock.sleep(backoff.LOGIN.after(failures) if failures else _RECONNECT_SECONDS)
