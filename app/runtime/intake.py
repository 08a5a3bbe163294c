"""Listening to one account: receive a batch, route it, store it with its cursor, and again."""

import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing
from functools import partial
from typing import Any, NoReturn
from uuid import uuid4

from threadwise.app.logs import log
from threadwise.app.runtime.connection import Connection, Status
from threadwise.app.runtime.plug_ins import consult
from threadwise.domain.inputs.wire import Json
from threadwise.domain.jobs import waiting
from threadwise.domain.routing.effects import Routed
from threadwise.domain.routing.hooks import PolicyError
from threadwise.domain.routing.memory import Memory
from threadwise.domain.routing.verdict import Reason, ignore
from threadwise.ports.clock import Clock
from threadwise.ports.store import LeaseLost, Store
from threadwise.ports.transport import AccountRefused, Rules, TransportError

STEADY_AFTER_SECONDS = 30
# What a store raises when rules give it values that are not what the port says.
_UNSTORABLE = (AttributeError, RecursionError, TypeError, ValueError)

Route = Callable[[Memory], Routed]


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
            delay = (waiting.REFUSED_LOGIN if refused else waiting.LOGIN).after(failures)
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
    rules = connection.rules = await connection.transport.connect()
    is_listening = False
    ingest, cursor = (
        partial(store.ingest, connection.name, rules.identity),
        await store.cursor(connection.name),
    )
    async with aclosing(connection.transport.receive(cursor)) as batches:
        async for batch in batches:
            routes = [partial(_route, rules, event, clock.now()) for event in batch.events]
            try:
                stored = await ingest(routes, batch.cursor)
            except _UNSTORABLE:
                stored = await _one_by_one(ingest, routes, cursor or batch.cursor)
                await ingest([], batch.cursor)
            cursor = batch.cursor
            if not is_listening:
                is_listening = True
                connection.become(Status.WORKING)
                log(logging.INFO, "listening", account=connection.name, identity=rules.identity)
                on_stored([])
            on_stored(stored)
            for routed in stored:
                connection.metrics.message_routed(routed.decision.verdict, routed.decision.reason)
                log(
                    _log_level(routed),
                    routed.decision.verdict,
                    reason=routed.decision.reason,
                    account=connection.name,
                    id=routed.id,
                    sender=routed.sender,
                    session=routed.session,
                    warning=routed.warning,
                )
    raise TransportError("the connection ended")


async def _one_by_one(
    ingest: Callable[[Sequence[Route], Json], Awaitable[list[Routed]]],
    routes: Sequence[Route],
    cursor: Json,
) -> list[Routed]:
    stored = []
    for route in routes:
        try:
            stored += await ingest([route], cursor)
        except _UNSTORABLE as error:
            stored += await ingest([partial(_unreadable, error)], cursor)
    return stored


def _log_level(routed: Routed) -> int:
    if routed.warning:
        return logging.WARNING
    return logging.DEBUG if routed.decision.reason == Reason.OWN_MESSAGE else logging.INFO


def _route(rules: Rules, event: Any, now: float, memory: Memory) -> Routed:
    """An event that breaks the rules' code must not hold up those behind it."""
    match consult(lambda memory: rules.route(event, memory, now), memory):
        case Routed() as routed:
            return routed
        case PolicyError(message_id=record_id, sender=sender) as error:
            log(logging.ERROR, "policy failed", error=error, trace=error.__cause__)
            decision = ignore(Reason.POLICY_ERROR)
            return Routed(id=record_id or uuid4().hex, sender=sender, channel="", decision=decision)
        case other:
            return _unreadable(other, memory)


def _unreadable(result: object, _: Memory) -> Routed:
    trace = result if isinstance(result, Exception) else None
    log(logging.ERROR, "routing failed", error=type(result).__name__, trace=trace)
    return Routed(id=uuid4().hex, sender="", channel="", decision=ignore(Reason.UNREADABLE))
