"""Attending to one account: listen to it while holding its seat, and otherwise stand by.

A gateway that stands by works on the account's jobs too, unless the account has a single writer.
"""

import logging
from collections.abc import Callable, Sequence

from threadwise.app.logs import log
from threadwise.app.runtime.connection import Link
from threadwise.app.runtime.intake import listen
from threadwise.app.runtime.tasks import alongside
from threadwise.domain.jobs.pacing import backoff_seconds
from threadwise.domain.routing.effects import Routed
from threadwise.ports.clock import Clock
from threadwise.ports.store import RENEWAL_SECONDS, LeaseLost, Store
from threadwise.ports.transport import AccountRefused

OnChange = Callable[[Sequence[Routed]], None]

_RECONNECT_SECONDS = 300


async def attend(link: Link, store: Store, clock: Clock, on_change: OnChange) -> None:
    while True:
        if not await store.take_seat(link.name):
            async with alongside(_stand_by(link, store, clock, on_change)):
                while not await store.take_seat(link.name):
                    await clock.sleep(RENEWAL_SECONDS)
        try:
            async with alongside(_keep_seat(link, store, clock)):
                await listen(link, store, clock, on_change)
        except LeaseLost:
            log(logging.WARNING, "taken over", account=link.name)
            if link.has_single_writer:
                await link.start_afresh()


async def _keep_seat(link: Link, store: Store, clock: Clock) -> None:
    while store.is_shared:
        await clock.sleep(RENEWAL_SECONDS)
        if not await store.take_seat(link.name):
            raise LeaseLost(link.name)


async def _stand_by(link: Link, store: Store, clock: Clock, on_change: OnChange) -> None:
    # The listener logs in first, so that all share its device.
    while await store.cursor(link.name) is None:
        await clock.sleep(RENEWAL_SECONDS / 4)
    log(logging.INFO, "standing by", account=link.name)
    failures = 0
    while True:
        try:
            if not link.has_single_writer:
                link.rules = await link.transport.connect()
            link.can_work, link.problem, failures = not link.has_single_writer, None, 0
            link.has_worked = True
            on_change([])
        except Exception as error:
            if isinstance(error, AccountRefused) and not link.has_worked:
                raise
            link.can_work, link.problem, failures = False, link.redacted(str(error)), failures + 1
            log(logging.WARNING, "down", account=link.name, error=error)
        await clock.sleep(backoff_seconds(failures, longest=15) if failures else _RECONNECT_SECONDS)
