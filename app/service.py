"""The running gateway: an attendant for each account and one dispatcher, over ports alone."""

import logging
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, suppress
from functools import partial

from attrs import evolve

from threadwise.app.attendance import OnChange, attend
from threadwise.app.dispatcher import Dispatcher
from threadwise.app.limits import Limits
from threadwise.app.link import Link
from threadwise.app.logs import log
from threadwise.app.tasks import alongside
from threadwise.domain.answer import Answer
from threadwise.domain.keys import digest
from threadwise.domain.routing import Routed, Target
from threadwise.ports.agent import Agent
from threadwise.ports.clock import Clock
from threadwise.ports.store import Store
from threadwise.ports.transport import Account, AccountRefused, Archive, TransportError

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

    async def run(self, on_ready: Callable[[], None]) -> None:
        """Serve until stopped. `on_ready` is called whenever every account is found in order."""

        def on_change(stored: Sequence[Routed]) -> None:
            self._dispatcher.notice(stored)
            if not any(link.problem for link in self.links.values()):
                on_ready()

        async with AsyncExitStack() as stack:
            await self._store.open()
            stack.push_async_callback(self._close)
            if isinstance(self._agent, AbstractAsyncContextManager):
                await stack.enter_async_context(self._agent)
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
            link.problem = str(refusal)
            await self._store.report(link.name, link.problem)
            self._refusals.append(f"{link.name}: {refusal}")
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

    async def send(self, account: str, target: Target, answer: Answer, key: str) -> str:
        job_id = await enqueue(self.links[account], self._store, target, answer, key)
        self._dispatcher.wake()
        return job_id


async def enqueue(link: Link, store: Store, target: Target, answer: Answer, key: str) -> str:
    """Resolve a send's target and store it. Returns the job's id."""
    if (rules := link.rules) is None:
        raise TransportError(f"account {link.name} is not connected in this process")
    found = None
    if isinstance(link.transport, Archive) and not target.session:
        found = await link.transport.find(target)
    job_id = digest(link.name, rules.identity, "send", key)
    await store.enqueue(
        link.name,
        job_id,
        answer,
        partial(rules.resolve, evolve(target, send_id=job_id), found=found),
    )
    return job_id
