"""The running gateway: an attendant for each account and one dispatcher, over ports alone."""

import logging
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, suppress

from threadwise.app.config.limits import Limits
from threadwise.app.logs import log
from threadwise.app.runtime.connection import Connection
from threadwise.app.runtime.dispatch import Dispatcher
from threadwise.app.runtime.leadership import OnChange, lead_or_follow
from threadwise.app.runtime.sending import Send, enqueue, side_connection
from threadwise.app.runtime.tasks import background_tasks
from threadwise.domain.routing.effects import Routed
from threadwise.ports.agent import Agent
from threadwise.ports.clock import Clock
from threadwise.ports.store import Store
from threadwise.ports.transport import Account, AccountRefused

_DAY = 24 * 3600
_EXPIRY_EVERY_SECONDS = 3600


class Service:
    def __init__(
        self,
        agent: Agent,
        accounts: Sequence[Account],
        store: Store,
        clock: Clock,
        limits: Limits,
        secrets: Collection[str] = (),
    ) -> None:
        self._agent = agent
        self._store = store
        self._clock = clock
        self._limits = limits
        self.connections = {
            account.name: Connection(account, store, clock, secrets) for account in accounts
        }
        self._dispatcher = Dispatcher(self.connections, agent, store, clock, limits)
        self._refusals: list[str] = []

    def stop(self) -> None:
        self._dispatcher.close()

    async def run(
        self, on_ready: Callable[[], None], *lifespans: AbstractAsyncContextManager[None]
    ) -> None:
        """Serve until stopped. `on_ready` is called whenever every account is found in order.

        The lifespans are entered once the store is open.
        """

        def on_change(stored: Sequence[Routed]) -> None:
            self._dispatcher.notice(stored)
            if not any(connection.problem for connection in self.connections.values()):
                on_ready()

        async with AsyncExitStack() as stack:
            await self._store.open()
            stack.push_async_callback(self._close)
            for lifespan in (self._agent, *lifespans):
                if isinstance(lifespan, AbstractAsyncContextManager):
                    await stack.enter_async_context(lifespan)
            async with background_tasks(
                *(
                    self._lead_or_follow(connection, on_change)
                    for connection in self.connections.values()
                ),
                self._expire(),
            ):
                await self._dispatcher.run()
        if len(self._refusals) == len(self.connections):
            raise AccountRefused("; ".join(self._refusals))

    async def _lead_or_follow(self, connection: Connection, on_change: OnChange) -> None:
        try:
            await lead_or_follow(connection, self._store, self._clock, on_change)
        except AccountRefused as refusal:
            log(logging.ERROR, "refused", account=connection.name, error=refusal)
            connection.problem = connection.redacted(str(refusal))
            await self._store.report(connection.name, connection.problem)
            self._refusals.append(f"{connection.name}: {connection.problem}")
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
