"""Listening to one account: connect, record each batch, and after a failure connect again."""

import logging
from collections.abc import Callable, Sequence
from contextlib import aclosing
from typing import NoReturn

from threadwise.app.logs import log
from threadwise.app.runtime.connection import Connection, Status
from threadwise.app.runtime.recording import Recorder
from threadwise.domain.jobs import backoff
from threadwise.domain.routing.effects import Routed
from threadwise.ports.clock import Clock
from threadwise.ports.store import LeaseLost, Store
from threadwise.ports.transport import AccountRefused, TransportError

STEADY_AFTER_SECONDS = 30


async def listen(
    connection: Connection,
    store: Store,
    clock: Clock,
    on_stored: Callable[[Sequence[Routed]], None],
) -> None:
    """Reconnects for ever. Raises AccountRefused only if the account has never worked."""
    failures = 0
    while True:
        began = clock.now()
        try:
            await _receive(connection, store, clock, on_stored)
        except LeaseLost:
            raise
        except Exception as error:
            refused = isinstance(error, AccountRefused)
            if refused and connection.status is Status.STARTING:
                raise
            was_steady = not connection.problem and clock.now() - began > STEADY_AFTER_SECONDS
            failures = 1 if was_steady else failures + 1
            delay = (backoff.REFUSED_LOGIN if refused else backoff.LOGIN).after(failures)
            trace = None if isinstance(error, TransportError) else error
            log(
                logging.WARNING,
                "down",
                account=connection.name,
                retry_seconds=delay,
                error=error,
                trace=trace,
            )
            problem = type(error).__name__ if trace else str(error)
            await store.report(connection.name, connection.go_down(problem))
        await clock.sleep(delay)


async def _receive(
    connection: Connection,
    store: Store,
    clock: Clock,
    on_stored: Callable[[Sequence[Routed]], None],
) -> NoReturn:
    rules = await connection.connect()
    cursor = await store.cursor(connection.name)
    recorder = Recorder(connection, rules, store, clock, cursor, on_stored)
    async with aclosing(connection.transport.receive(cursor)) as batches:
        if first := await anext(batches, None):
            await recorder.record(first)
            connection.become(Status.WORKING, is_catching_up=first.is_behind)
            log(logging.INFO, "listening", account=connection.name, identity=rules.identity)
            on_stored([])
            async with recorder.listening():
                async for batch in batches:
                    await recorder.record(batch)
                    if connection.is_catching_up and not batch.is_behind:
                        connection.become(Status.WORKING)
                        on_stored([])
    raise TransportError("the connection ended")
