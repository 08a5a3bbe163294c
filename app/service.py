"""The running gateway: a listener for each account and one dispatcher, over ports alone."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from functools import partial
from typing import Any

from attrs import evolve, frozen

from threadwise.app.dispatcher import Dispatcher
from threadwise.app.intake import listen
from threadwise.app.limits import Limits
from threadwise.app.link import Link
from threadwise.app.logs import log
from threadwise.domain.answer import Answer
from threadwise.domain.keys import digest
from threadwise.domain.routing import Routed, Target
from threadwise.ports.agent import Agent
from threadwise.ports.clock import Clock
from threadwise.ports.store import Store
from threadwise.ports.transport import Account, AccountRefused, Archive, TransportError


class Service:
    def __init__(
        self, agent: Agent, accounts: Sequence[Account], store: Store, clock: Clock, limits: Limits
    ) -> None:
        self._agent = agent
        self._store = store
        self._clock = clock
        self.links = {
            account.name: Link(
                account.name,
                account.platform,
                account.transport(_Vault(store, account.name), clock),
            )
            for account in accounts
        }
        self._dispatcher = Dispatcher(self.links, agent, store, clock, limits)
        self._refusals: list[str] = []

    def stop(self) -> None:
        self._dispatcher.close()

    async def run(self, on_ready: Callable[[], None]) -> None:
        """Serve until stopped. `on_ready` is called whenever every account is found listening."""

        def on_stored(stored: Sequence[Routed]) -> None:
            self._dispatcher.notice(stored)
            if all(link.is_listening for link in self.links.values()):
                on_ready()

        async with AsyncExitStack() as stack:
            await self._store.open()
            stack.push_async_callback(self._store.close)
            if isinstance(self._agent, AbstractAsyncContextManager):
                await stack.enter_async_context(self._agent)
            for link in self.links.values():
                stack.push_async_callback(link.transport.close)
            async with asyncio.TaskGroup() as group:
                listeners = [
                    group.create_task(self._listen(link, on_stored)) for link in self.links.values()
                ]
                await self._dispatcher.run()
                # Again if need be: before Python 3.12, wait_for can swallow a cancellation.
                while listeners := [listener for listener in listeners if listener.cancel()]:
                    await asyncio.wait(listeners, timeout=1)
        if len(self._refusals) == len(self.links):
            raise AccountRefused("; ".join(self._refusals))

    async def _listen(self, link: Link, on_stored: Callable[[Sequence[Routed]], None]) -> None:
        try:
            await listen(link, self._store, self._clock, on_stored)
        except AccountRefused as refusal:
            log(logging.ERROR, "refused", account=link.name, error=refusal)
            self._refusals.append(f"{link.name}: {refusal}")
            if len(self._refusals) == len(self.links):
                self.stop()

    async def send(self, account: str, target: Target, answer: Answer, key: str) -> None:
        link = self.links[account]
        if (rules := link.rules) is None:
            raise TransportError(f"account {account} has not connected yet")
        found = None
        if isinstance(link.transport, Archive) and not target.session:
            found = await link.transport.find(target)
        job_id = digest(account, rules.identity, "send", key)
        await self._store.enqueue(
            account,
            job_id,
            answer,
            partial(rules.resolve, evolve(target, send_id=job_id), found=found),
        )
        self._dispatcher.wake()


@frozen
class _Vault:
    store: Store
    account: str

    async def load(self, key: str) -> Any:
        return await self.store.load(self.account, key)

    async def save(self, key: str, value: Any) -> None:
        await self.store.save(self.account, key, value)
