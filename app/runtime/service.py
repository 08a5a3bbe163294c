"""The running gateway: a connection for each account and one dispatcher, over ports alone."""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection, Coroutine, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from typing import Any

from attrs import evolve

from threadwise.app.config.limits import Limits
from threadwise.app.runtime.accounts import LOOK_SECONDS, Accounts
from threadwise.app.runtime.connection import Connection
from threadwise.app.runtime.dispatch import Dispatcher
from threadwise.app.runtime.entered import EnteredAgents
from threadwise.app.runtime.holding import HeldQuestions, holders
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
        self._store = store
        self._clock = clock
        self._secrets = secrets
        connections = [self._connection(each, agents, routes) for each in accounts]
        self.accounts = Accounts(connections, store, clock, self._on_change, self._on_refusal)
        self.connections = self.accounts.connections
        held_questions = HeldQuestions(agents, self.connections, store)
        self.resources = Resources(agents, store, clock, limits, held_questions)
        self._dispatcher = Dispatcher(self.accounts, self.resources)
        self._agents = EnteredAgents()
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

    async def run(
        self,
        *lifespans: AbstractAsyncContextManager[None],
        beside: Sequence[Callable[[], Coroutine[Any, Any, None]]] = (),
    ) -> None:
        """Serve until stopped. The lifespans are entered once the store is open.

        What runs `beside` may use `changing`.
        """
        try:
            async with AsyncExitStack() as stack:
                async with background_tasks(self._end_start_when_stopped()):
                    await self._store.open()
                    stack.push_async_callback(self._close)
                    await stack.enter_async_context(self._agents)
                    await self._agents.enter(self.resources.agents.values())
                    for lifespan in lifespans:
                        await stack.enter_async_context(lifespan)
                async with background_tasks() as self._start:
                    self.accounts.connect(self._start)
                    self._start(self._expire())
                    self._keep_questions_in_step()
                    async with background_tasks(*(each() for each in beside)):
                        await self._dispatcher.run()
        except _StoppedWhileStarting:
            pass
        except Exception as error:
            self._settle_start(error)
            raise
        finally:
            self._settle_start(RuntimeError("the gateway was stopped before it was ready"))
        if self.accounts.are_all_refused:
            raise AccountRefused("; ".join(self.accounts.refusals.values()))

    @asynccontextmanager
    async def changing(
        self,
        agents: Mapping[str, Agent],
        routes: Sequence[Route],
        accounts: Sequence[Account],
        limits: Limits,
    ) -> AsyncIterator[None]:
        """Serve with these once the block has ended. If it or their start fails, nothing changes.

        What is equal to today's stays as it is. A running turn ends with what it began with.
        """
        before = self.resources.agents
        agents = {name: before[name] if before.get(name) == a else a for name, a in agents.items()}
        wanted = [self._kept(a, agents) or self._connection(a, agents, routes) for a in accounts]
        try:
            await self._agents.enter(agents.values())
            yield
            for connection in wanted:
                connection.routes = routes
            self._use(agents, limits)
            await self.accounts.replace(wanted, self._start, self._dispatcher.is_using)
        finally:
            self._start(self._leave_unused([*before.values(), *agents.values()]))

    def _connection(
        self, account: Account, agents: Mapping[str, Agent], routes: Sequence[Route]
    ) -> Connection:
        return Connection(
            account,
            self._store,
            self._clock,
            self._secrets,
            routes=routes,
            has_single_writer=bool(holders(agents)),
        )

    def _kept(self, account: Account, agents: Mapping[str, Agent]) -> Connection | None:
        connection = self.connections.get(account.name)
        is_alike = bool(holders(agents)) == bool(holders(self.resources.agents))
        is_kept = connection and connection.account == account and is_alike
        return connection if is_kept and account.name not in self.accounts.refusals else None

    def _use(self, agents: Mapping[str, Agent], limits: Limits) -> None:
        before = self.resources
        self.resources = evolve(
            before,
            agents=agents,
            limits=limits,
            held_questions=HeldQuestions(agents, self.connections, self._store),
        )
        for name, agent in before.agents.items():
            if agents.get(name) is not agent:
                before.absences.pop(name, None)
        self._dispatcher.use(self.resources)
        self._holding.cancel()
        self._keep_questions_in_step()

    def _keep_questions_in_step(self) -> None:
        self._holding = self._start(self.resources.held_questions.keep_in_step(self._clock))

    async def _leave_unused(self, agents: Sequence[Agent]) -> None:
        for agent in agents:
            while not self._has(agent) and self._dispatcher.is_using(agent):
                await self._clock.sleep(LOOK_SECONDS)
            if not self._has(agent):
                await self._agents.leave(agent)

    def _has(self, agent: Agent) -> bool:
        return any(agent is each for each in self.resources.agents.values())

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

    def _on_refusal(self, refusal: str) -> None:
        self._settle_start(AccountRefused(refusal))
        if self.accounts.are_all_refused:
            self.stop()

    async def _expire(self) -> None:
        while True:
            limits = self.resources.limits
            await self._store.expire(
                limits.record_retention_days * _DAY, limits.session_retention_days * _DAY
            )
            await self._clock.sleep(_EXPIRY_EVERY_SECONDS)

    async def _close(self) -> None:
        async with AsyncExitStack() as stack:
            stack.push_async_callback(self._store.close)
            stack.push_async_callback(self.accounts.close)
            with suppress(TimeoutError):
                async with self._clock.timeout(1):
                    await self._store.leave_seats()

    async def send(self, send: Send) -> str:
        try:
            with self.accounts.sending(send.account) as own:
                if own.rules or own.problem == "starting":
                    return await enqueue(send, own, self._store)
            async with side_connection(own.account, self._store, self._clock) as connection:
                return await enqueue(send, connection, self._store)
        finally:
            self.wake()  # a caller that gave up may have left a send all the same

    def wake(self) -> None:
        """Look for work now."""
        self._dispatcher.wake()
