"""Routing an account's batches, and storing each with its cursor.

A batch of the bot's own echoes is held for the next one, since it would come again after a crash.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any, NoReturn
from uuid import uuid4

from threadwise.app.logs import log
from threadwise.app.runtime.connection import Connection
from threadwise.app.runtime.plug_ins import consult
from threadwise.app.runtime.rehearsal import Stale, rehearsed
from threadwise.app.runtime.tasks import background_tasks
from threadwise.domain.inputs.wire import Json
from threadwise.domain.routing import pauses
from threadwise.domain.routing.agents import assigned, is_named_in
from threadwise.domain.routing.effects import Resume, Routed
from threadwise.domain.routing.hooks import PolicyError
from threadwise.domain.routing.memory import Memory
from threadwise.domain.routing.verdict import Reason, ignore
from threadwise.ports.clock import Clock
from threadwise.ports.store import KeepsTimers, LeaseLost, Store
from threadwise.ports.transport import Batch, KnowsSenders, Rules

_ECHO_SECONDS = 0.5
# What a store raises when rules give it values that are not what the port says.
_UNSTORABLE = (AttributeError, RecursionError, TypeError, ValueError)

Route = Callable[[Memory], Routed]


class Recorder:
    def __init__(
        self,
        connection: Connection,
        rules: Rules,
        store: Store,
        clock: Clock,
        cursor: Json | None,
        on_stored: Callable[[Sequence[Routed]], None],
    ) -> None:
        self._connection = connection
        self._rules = rules
        self._store = store
        self._keeps_timers = isinstance(store, KeepsTimers)
        self._clock = clock
        self._stored_cursor = cursor
        self._on_stored = on_stored
        self._is_echo: Callable[[Any], bool] | None = None
        self._held: Batch[Route] | None = None
        self._has_held = asyncio.Event()
        self._in_order = asyncio.Lock()
        self._is_behind = False
        self._look_at_timers = asyncio.Event()

    @asynccontextmanager
    async def listening(self) -> AsyncIterator[None]:
        self._is_echo = transport.is_echo if (transport := self._connection.recoverable) else None
        try:
            async with background_tasks(self._store_held_in_time(), self._fire_timers()):
                yield
        except LeaseLost:
            raise
        except Exception:
            await self._store_held()  # a transport may resume where it was, not at the cursor
            raise

    async def record(self, batch: Batch) -> None:
        now = self._clock.now()
        routes: list[Route] = [partial(self._route, event, now) for event in batch.events]
        async with self._in_order:
            routes = [*self._held.events, *routes] if self._held else routes
            if self._is_echo and all(map(self._is_echo, batch.events)):
                self._held = Batch(routes, batch.cursor)
                self._has_held.set()
            else:
                await self._store_batch(routes, batch.cursor, is_news=True)
            if self._is_behind and not batch.is_behind:
                self._look_at_timers.set()
            self._is_behind = batch.is_behind

    def _route(self, event: Any, now: float, memory: Memory) -> Routed:
        rules, connection = self._rules, self._connection
        routed = pauses.heeded(_route(rules, event, now, memory), memory, now)
        if connection.routes:
            is_from = rules.is_from if isinstance(rules, KnowsSenders) else is_named_in
            routed = assigned(routed, connection.routes, connection.name, is_from)
        return routed if self._keeps_timers else pauses.for_a_released_store(routed)

    async def _fire_timers(self) -> None:
        """Only the gateway that listens can know that no answer to a question is still unread."""
        if not isinstance(store := self._store, KeepsTimers):
            return
        store.watch_timers(self._connection.name, self._look_at_timers.set)
        while True:
            self._look_at_timers.clear()
            async with self._in_order:
                seconds = (
                    None if self._is_behind else await store.fire_timers(self._connection.name)
                )
            with suppress(TimeoutError):
                async with self._clock.timeout(seconds):
                    await self._look_at_timers.wait()

    async def _store_held_in_time(self) -> NoReturn:
        while True:
            await self._has_held.wait()
            await self._clock.sleep(_ECHO_SECONDS)
            self._has_held.clear()
            await self._store_held()

    async def _store_held(self) -> None:
        async with self._in_order:
            if held := self._held:
                await self._store_batch(held.events, held.cursor, is_news=False)

    async def _store_batch(self, routes: Sequence[Route], cursor: Json, is_news: bool) -> None:
        try:
            await self._ingest(routes, cursor, is_news)
        except (Stale, *_UNSTORABLE):
            for route in routes:
                await self._store_alone(route, self._stored_cursor or cursor)
            await self._ingest([], cursor)
        self._stored_cursor, self._held = cursor, None

    async def _store_alone(self, route: Route, cursor: Json) -> None:
        while True:
            try:
                with suppress(Stale):
                    return await self._ingest([route], cursor)
            except _UNSTORABLE as error:
                return await self._ingest([partial(_unreadable, error)], cursor)

    async def _ingest(self, routes: Sequence[Route], cursor: Json, is_news: bool = True) -> None:
        connection, lazy_store = self._connection, self._connection.lazy_store
        ingest = lazy_store.ingest_lazily if lazy_store and not is_news else self._store.ingest
        routes = await rehearsed(routes, self._rules, self._store, connection.name)
        if stored := await ingest(connection.name, self._rules.identity, routes, cursor):
            self._on_stored(stored)
        for routed in stored:
            if any(isinstance(effect, Resume) for effect in routed.effects):
                self._look_at_timers.set()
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
