"""The running gateway: a connection for each account and one dispatcher, over ports alone."""

import asyncio
import logging
from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, suppress
from functools import partial

from threadwise.app.config.limits import Limits
from threadwise.app.logs import log
from threadwise.app.runtime.connection import Connection
from threadwise.app.runtime.dispatch import Dispatcher
from threadwise.app.runtime.holding import HeldQuestions, holders
from threadwise.app.runtime.leadership import lead_or_follow
from threadwise.app.runtime.resources import Resources
from threadwise.app.runtime.sending import Send, enqueue, side_connection
from threadwise.app.runtime.tasks import background_tasks
from threadwise.domain.routing.agents import Route
from threadwise.domain.routing.effects import Routed
from threadwise.ports.agent import Agent
from threadwise.ports.clock import Clock
from threadwise.ports.store import Store
from threadwise.ports.transport import Account, AccountRefused

_DAY = 24 * 3600
_EXPIRY_EVERY_SECONDS = 3600
_START_GRACE_SECONDS = 1


class _StoppedWhileStarting(Exception):
    pass


class Service:
    def __init__(
        self,
        agents: Mapping[str, Agent],
        routes: Sequence[Route],
        accounts: Sequence[Account],
        store: Store,
        clock: Clock,
        limits: Limits,
        secrets: Collection[str] = (),
    ) -> None:
        self._agents = agents
        self._store = store
        self._clock = clock
        self._limits = limits
        connect = partial(Connection, routes=routes, has_single_writer=bool(holders(agents)))
        self.connections = {each.name: connect(each, store, clock, secrets) for each in accounts}
        self._held_questions = HeldQuestions(agents, self.connections, store)
        self.resources = Resources(agents, store, clock, limits, self._held_questions)
        self._dispatcher = Dispatcher(self.connections, self.resources)
        self._refusals: list[str] = []
        self._is_stopped = asyncio.Event()
        self._is_settled = asyncio.Event()
        self._start_failure: Exception | None = None

    def stop(self) -> None:
        self._is_stopped.set()
        self._dispatcher.close()

    async def ready(self) -> None:
        await self._is_settled.wait()
        if self._start_failure:
            raise self._start_failure

    async def run(self, *lifespans: AbstractAsyncContextManager[None]) -> None:
        """Serve until stopped. The lifespans are entered once the store is open."""
        try:
            async with AsyncExitStack() as stack:
                async with background_tasks(self._end_start_when_stopped()):
                    await self._store.open()
                    stack.push_async_callback(self._close)
                    each_once = {id(agent): agent for agent in self._agents.values()}
                    for lifespan in (*each_once.values(), *lifespans):
                        if isinstance(lifespan, AbstractAsyncContextManager):
                            await stack.enter_async_context(lifespan)
                accounts = map(self._keep_connected, self.connections.values())
                holding = self._held_questions.keep_in_step(self._clock)
                async with background_tasks(*accounts, self._expire(), holding):
                    await self._dispatcher.run()
        except _StoppedWhileStarting:
            pass
        except Exception as error:
            self._settle_start(error)
            raise
        finally:
            self._settle_start(RuntimeError("the gateway was stopped before it was ready"))
        if len(self._refusals) == len(self.connections):
            raise AccountRefused("; ".join(self._refusals))

    async def _end_start_when_stopped(self) -> None:
        """The start may be waiting for a store that is not up yet."""
        await self._is_stopped.wait()
        await self._clock.sleep(_START_GRACE_SECONDS)
        raise _StoppedWhileStarting

    def _settle_start(self, failure: Exception | None) -> None:
        if not self._is_settled.is_set():
            self._start_failure = failure
            self._is_settled.set()

    def _on_change(self, stored: Sequence[Routed]) -> None:
        self._dispatcher.on_stored(stored)
        if not any(connection.problem for connection in self.connections.values()):
            self._settle_start(None)

    async def _keep_connected(self, connection: Connection) -> None:
        try:
            await lead_or_follow(connection, self._store, self._clock, self._on_change)
        except AccountRefused as refusal:
            log(logging.ERROR, "refused", account=connection.name, error=refusal)
            await self._store.report(connection.name, connection.go_down(str(refusal)))
            self._refusals.append(f"{connection.name}: {connection.problem}")
            self._settle_start(AccountRefused(self._refusals[-1]))
            if len(self._refusals) == len(self.connections):
                self.stop()

    async def _expire(self) -> None:
        limits = self._limits
        while True:
            await self._store.expire(
                limits.record_retention_days * _DAY, limits.session_retention_days * _DAY
            )
            await self._clock.sleep(_EXPIRY_EVERY_SECONDS)

    async def _close(self) -> None:
        async with AsyncExitStack() as stack:
            stack.push_async_callback(self._store.close)
            for connection in self.connections.values():
                stack.push_async_callback(connection.transport.close)
            with suppress(TimeoutError):
                async with self._clock.timeout(1):
                    await self._store.leave_seats()

    async def send(self, send: Send) -> str:
        connection = self.connections[send.account]
        try:
            if connection.rules or connection.problem == "starting":
                return await enqueue(send, connection, self._store)
            async with side_connection(connection.account, self._store, self._clock) as connection:
                return await enqueue(send, connection, self._store)
        finally:
            self.wake()  # a caller that gave up may have left a send all the same

    def wake(self) -> None:
        """Look for work now."""
        self._dispatcher.wake()
