"""The agents that are context managers, from their entry to their exit."""

import logging
from collections.abc import Iterable
from contextlib import AbstractAsyncContextManager, AsyncExitStack

from threadwise.app.logs import log
from threadwise.ports.agent import Agent


class EnteredAgents(AsyncExitStack):
    """Each is entered once, under however many names. One may leave ahead of the rest."""

    def __init__(self) -> None:
        super().__init__()
        self._by_id: dict[int, AsyncExitStack] = {}

    async def enter(self, agents: Iterable[Agent]) -> None:
        for agent in agents:
            if isinstance(agent, AbstractAsyncContextManager) and id(agent) not in self._by_id:
                own = await self.enter_async_context(AsyncExitStack())
                await own.enter_async_context(agent)
                self._by_id[id(agent)] = own

    async def leave(self, agent: Agent) -> None:
        try:
            if own := self._by_id.pop(id(agent), None):
                await own.aclose()
        except Exception as error:  # it must not end the gateway
            log(logging.WARNING, "cannot close an agent", trace=error)
