"""/healthz and /metrics."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

from aiohttp import web
from attrs import evolve, frozen
from prometheus_client import generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)

from threadwise.adapters.store.database import Database
from threadwise.app.operations import reports
from threadwise.app.runtime.connection import Connection
from threadwise.app.runtime.metrics import AGENT_SECONDS
from threadwise.app.runtime.service import Service
from threadwise.domain.audit.records import AccountStatus
from threadwise.ports.store import StoreError

_PATIENCE_SECONDS = 3
_GAUGES = {
    "waiting_turns": "Turns that the agent has not answered yet.",
    "waiting_deliveries": "Answers and sends that are not delivered yet.",
    "lag_seconds": "The age of the oldest message that is owed an answer.",
    "failed": "Turns and sends that have failed, and were not retried.",
    "bounced": "Mails that came back.",
}
_COUNTERS = {
    "messages": ("Inbound messages.", ["verdict", "reason"]),
    "steps": ("Tries to post, edit or delete.", ["action", "outcome"]),
    "jobs": ("Turns, notices and sends that ended.", ["ending"]),
}


class Monitor:
    def __init__(self, service: Service, database: Database, gateways_own: Database) -> None:
        self._connections = service.connections
        self._database = database
        self._gateways_own = gateways_own

    async def health(self, _: web.Request) -> web.Response:
        """Anyone may ask, so it holds no error's text."""
        states = await self._states()
        accounts = dict.fromkeys(self._connections, "unknown") | {s.name: s.health for s in states}
        is_well = set(accounts.values()) == {"listening"}
        body = {"ok": is_well, "store": "ok" if states else "down", "accounts": accounts}
        return web.json_response(body, status=200 if is_well else 503)

    async def metrics(self, _: web.Request) -> web.Response:
        snapshot = _Snapshot(await self._states(), list(self._connections.values()))
        kind = "text/plain; version=0.0.4; charset=utf-8"
        return web.Response(body=generate_latest(snapshot), headers={"Content-Type": kind})

    async def _states(self) -> Sequence[AccountStatus]:
        """What the store knows, and what only this process does. Empty if the store is down."""
        if self._gateways_own.outage:
            return []
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                states = await reports.accounts(self._database, list(self._connections))
        except (StoreError, TimeoutError):
            return []
        return [
            evolve(
                state,
                listening_fault=state.listening_fault or self._connections[state.name].problem,
            )
            for state in states
        ]


@frozen
class _Snapshot:
    """Gauges are the whole store's. Counters are this process's."""

    states: Sequence[AccountStatus]
    connections: Sequence[Connection]

    def collect(self) -> Iterable[Metric]:
        return [*self._gauges(), *self._counters(), self._agent_seconds()]

    def _gauges(self) -> Iterator[Metric]:
        yield GaugeMetricFamily("threadwise_store_up", "The store works.", int(bool(self.states)))
        listening = {state.name for state in self.states if state.health == "listening"}
        up = GaugeMetricFamily("threadwise_up", "It listens and can send.", labels=["account"])
        for connection in self.connections:
            up.add_metric([connection.name], int(connection.name in listening))
        yield up
        for name, about in _GAUGES.items():
            gauge = GaugeMetricFamily(f"threadwise_{name}", about, labels=["account"])
            for state in self.states:
                gauge.add_metric([state.name], getattr(state, name))
            yield gauge

    def _counters(self) -> Iterator[Metric]:
        for name, (about, labels) in _COUNTERS.items():
            counter = CounterMetricFamily(f"threadwise_{name}", about, labels=["account", *labels])
            for connection in self.connections:
                for values, count in getattr(connection.metrics, name).items():
                    counter.add_metric([connection.name, *map(str, values)], count)
            yield counter

    def _agent_seconds(self) -> Metric:
        about = "How long the agent took."
        histogram = HistogramMetricFamily("threadwise_agent_seconds", about, labels=["account"])
        bounds = [*map(str, AGENT_SECONDS), "+Inf"]
        for connection in self.connections:
            counts = accumulate(connection.metrics.agent_runs[n] for n in range(len(bounds)))
            buckets = list(zip(bounds, counts, strict=True))
            histogram.add_metric([connection.name], buckets, connection.metrics.agent_seconds)
        return histogram
