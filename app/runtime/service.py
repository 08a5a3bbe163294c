"""The running gateway: an attendant for each account and one dispatcher, over ports alone."""

import logging
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, suppress

from threadwise.app.config.limits import Limits
from threadwise.app.logs import log
from threadwise.app.runtime.connection import Link
from threadwise.app.runtime.dispatch import Dispatcher
from threadwise.app.runtime.leadership import OnChange, attend
from threadwise.app.runtime.sending import Send, enqueue, side_link
from threadwise.app.runtime.tasks import alongside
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
        self.links = {account.name: Link(account, store, clock, secrets) for account in accounts}
        self._dispatcher = Dispatcher(self.links, agent, store, clock, limits)
        self._refusals: list[str] = []

    def stop(self) -> None:
        self._dispatcher.close()

    async def run(
        self, on_ready: Callable[[], None], *companions: AbstractAsyncContextManager[None]
    ) -> None:
        """Serve until stopped. `on_ready` is called whenever every account is found in order.

        The companions are entered once the store is open.
        """

        def on_change(stored: Sequence[Routed]) -> None:
            self._dispatcher.notice(stored)
            if not any(link.problem for link in self.links.values()):
                on_ready()

        async with AsyncExitStack() as stack:
            await self._store.open()
            stack.push_async_callback(self._close)
            for companion in (self._agent, *companions):
                if isinstance(companion, AbstractAsyncContextManager):
                    await stack.enter_async_context(companion)
            async with alongside(
                *(self._attend(link, on_change) for link in self.links.values()), self._expire()
            ):
                await self._dispatcher.run()
        if len(self._refusals) == len(self.links):
            raise AccountRefused("; ".join(self._refusals))

    async def _attend(self, link: Link, on_change: OnChange) -> None:
        try:
            await attend(link, self._store, self._clock, on_change)
        except AccountRefused as refusal:
            log(logging.ERROR, "refused", account=link.name, error=refusal)
            link.problem = link.redacted(str(refusal))
            await self._store.report(link.name, link.problem)
            self._refusals.append(f"{link.name}: {link.problem}")
            if len(self._refusals) == len(self.links):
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
            for link in self.links.values():
                stack.push_async_callback(link.transport.close)
            with suppress(TimeoutError):
                async with self._clock.timeout(1):
                    await self._store.leave_seats()

    async def send(self, send: Send) -> str:
        link = self.links[send.account]
        try:
            if link.rules or link.problem == "starting":
                return await enqueue(send, link, self._store)
            async with side_link(link.account, self._store, self._clock) as link:
                return await enqueue(send, link, self._store)
        finally:
            self.wake()  # a caller that gave up may have left a send all the same

    def wake(self) -> None:
        """Look for work now."""
        self._dispatcher.wake()
