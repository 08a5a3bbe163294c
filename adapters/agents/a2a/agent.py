"""Any server that speaks Agent2Agent, 1.0 or 0.3. The SDK is slow to import, so it loads late."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import aclosing
from importlib import import_module
from typing import Any, Self

from attrs import field, frozen

from threadwise.adapters.agents.extras import missing_extra
from threadwise.domain.conversation.turn import Turn
from threadwise.domain.inputs.settings import Fault, Settings, as_tuple, token_faults, url_faults
from threadwise.ports.agent import Output
from threadwise.ports.checks import CheckedAgent, Finding


@frozen(kw_only=True)
class A2aAgent(Settings, CheckedAgent):
    """`url` is the agent's base or its card. Use it inside `async with`, as the gateway does."""

    url: str = field(repr=False)
    token: str | None = field(default=None, repr=False)
    approvers: tuple[str, ...] = field(default=(), converter=as_tuple)
    _servers: list[Any] = field(init=False, factory=list, repr=False, eq=False)

    @classmethod
    def faults(cls, values: Mapping[str, Any]) -> Iterator[Fault]:
        yield from missing_extra("a2a", "a2a")
        yield from url_faults(values, "url", "http", "https")
        yield from token_faults(values, "token")

    async def check(self) -> Finding:
        from threadwise.adapters.agents.a2a.check import check_a2a

        return await check_a2a(self.url, self.token)

    async def __aenter__(self) -> Self:
        # In a thread, since the import would hold the loop for a second.
        await asyncio.to_thread(import_module, "threadwise.adapters.agents.a2a.exchange")
        from threadwise.adapters.agents.a2a.server import Server

        self._servers.append(Server(self.url, self.token))
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._servers.pop().close()

    async def __call__(self, turn: Turn) -> AsyncIterator[Output]:
        from threadwise.adapters.agents.a2a.exchange import Exchange

        if not self._servers:
            raise RuntimeError("use A2aAgent inside `async with`")
        async with aclosing(Exchange(self._servers[-1], turn).outputs()) as outputs:
            async for output in outputs:
                yield output
