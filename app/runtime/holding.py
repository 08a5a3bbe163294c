"""Keeping the store and the agents that hold questions in step. The rules are in jobs/holding.py."""

from collections.abc import Mapping

from threadwise.app.runtime.connection import Connection, Status
from threadwise.domain.jobs import holding
from threadwise.ports.agent import Agent, HoldsQuestions
from threadwise.ports.clock import Clock
from threadwise.ports.store import KeepsTimers, Store

_LOOK_SECONDS = 1


def holders(agents: Mapping[str, object]) -> dict[str, HoldsQuestions]:
    return {name: agent for name, agent in agents.items() if isinstance(agent, HoldsQuestions)}


class HeldQuestions:
    def __init__(
        self, agents: Mapping[str, Agent], connections: Mapping[str, Connection], store: Store
    ) -> None:
        self._holders = holders(agents)
        self._connections = connections
        self._store = store

    async def keep_in_step(self, clock: Clock) -> None:
        """It looks, since another process may forget a session, and an agent may die at any time."""
        while self._holders:
            for name in self._holders:
                await self._compare(name)
            await clock.sleep(_LOOK_SECONDS)

    async def before_turn(self, agent: str, session: str) -> None:
        """A stop may have come just now."""
        if agent in self._holders and session in self._holders[agent].held().values():
            await self._compare(agent)

    async def _compare(self, name: str) -> None:
        if not isinstance(self._store, KeepsTimers):
            return
        agent = self._holders[name]
        held_before = dict(agent.held())
        awaited = await self._store.awaited(name)
        for question_id in holding.abandoned(awaited, held_before):
            if question_id in agent.held():
                agent.let_go(question_id)
        for question_id, account in holding.lapsed(awaited, agent.held()).items():
            connection = self._connections.get(account)
            if connection and connection.status is Status.WORKING:
                await self._store.lapse(account, question_id)
