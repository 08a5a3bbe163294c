"""/healthz and /metrics."""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from aiohttp import web
from attrs import evolve, frozen
from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric

from threadwise.app.config.http import SEATS_HEADER
from threadwise.app.runtime.metrics import AccountMetrics
from threadwise.app.runtime.service import Service
from threadwise.domain.audit.records import AccountStatus
from threadwise.ports.records import Records
from threadwise.ports.store import StoreError

_PATIENCE_SECONDS = 3
_GAUGES = {
    "waiting_turns": "Turns that the agent has not answered yet.",
    "delayed_turns": "Those of them that wait for another try.",
    "waiting_deliveries": "Answers and sends that are not delivered yet.",
    "lag_seconds": "The age of the oldest message that is owed an answer.",
    "failed": "Turns and sends that have failed, and were not retried.",
    "bounced": "Mails that came back.",
    "timers": "Timers that have not fired.",
    "open_questions": "Questions that wait for an answer.",
    "scheduled_sends": "Sends whose time has not come.",
    "waiting_drafts": "Drafts that wait for review.",
    "oldest_draft_seconds": "How long the oldest of them has waited.",
    "paused_sessions": "Sessions that a person has taken over.",
}
_AGENT_SECONDS = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300)


class _Counters:
    """What this process has done since it started."""

    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        ours: dict[str, Any] = {"namespace": "threadwise", "registry": self._registry}
        by_reason, by_outcome = ["account", "verdict", "reason"], ["account", "action", "outcome"]
        self.messages = Counter("messages", "Inbound messages.", by_reason, **ours)
        self.steps = Counter("steps", "Tries to post, edit or delete.", by_outcome, **ours)
        about = "Turns, notices and sends that ended."
        self.jobs = Counter("jobs", about, ["account", "ending"], **ours)
        about = "How long the agent took."
        self.agent = Histogram("agent_seconds", about, ["account"], buckets=_AGENT_SECONDS, **ours)

    def collect(self) -> Iterator[Metric]:
        for metric in self._registry.collect():
            metric.samples = [s for s in metric.samples if not s.name.endswith("_created")]
            for labels in (sample.labels for sample in metric.samples if "le" in sample.labels):
                labels["le"] = labels["le"].removesuffix(".0")  # users' queries name le="1"
            yield metric


class _Counting(AccountMetrics):
    def __init__(self, account: str, counters: _Counters) -> None:
        self._account, self._counters = account, counters
        self._agent_seconds = counters.agent.labels(account)

    def message_routed(self, verdict: str, reason: str) -> None:
        self._counters.messages.labels(self._account, verdict, reason).inc()

    def step_tried(self, action: str, outcome: str) -> None:
        self._counters.steps.labels(self._account, action, outcome).inc()

    def job_ended(self, ending: str) -> None:
        self._counters.jobs.labels(self._account, ending).inc()

    def agent_ran(self, seconds: float) -> None:
        self._agent_seconds.observe(seconds)


class Monitor:
    def __init__(
        self, service: Service, records: Records, outage: Callable[[], str | None]
    ) -> None:
        self._connections = service.connections
        self._absences = service.resources.absences
        self._records = records
        self._outage = outage
        self._counters = _Counters()
        service.accounts.count_with(lambda name: _Counting(name, self._counters))

    async def health(self, _: web.Request) -> web.Response:
        """Anyone may ask, so it holds no error's text."""
        states = await self._states()
        accounts = dict.fromkeys(self._connections, "unknown") | {s.name: s.health for s in states}
        is_well = set(accounts.values()) == {"listening"}
        body = {"ok": is_well, "store": "ok" if states else "down", "accounts": accounts}
        seats = ", ".join(f"{state.name}={state.holder}" for state in states if state.holder)
        status = 200 if is_well else 503
        return web.json_response(body, status=status, headers={SEATS_HEADER: seats})

    async def metrics(self, _: web.Request) -> web.Response:
        states, is_away = await self._states(), any(self._absences.values())
        snapshot = _Snapshot(states, list(self._connections), self._counters, is_away)
        kind = "text/plain; version=0.0.4; charset=utf-8"
        return web.Response(body=generate_latest(snapshot), headers={"Content-Type": kind})

    async def _states(self) -> Sequence[AccountStatus]:
        """What the store knows, and what only this process does. Empty if the store is down."""
        if self._outage():
            return []
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                states = await self._records.accounts(list(self._connections))
        except (StoreError, TimeoutError):
            return []
        return [
            evolve(
                state,
                listening_fault=state.listening_fault or self._connections[state.name].problem,
            )
            for state in states
            if state.name in self._connections  # unless a reload has just removed it
        ]


@frozen
class _Snapshot:
    """Gauges are the whole store's. Counters are this process's."""

    states: Sequence[AccountStatus]
    accounts: Sequence[str]
    counters: _Counters
    is_agent_away: bool

    def collect(self) -> Iterable[Metric]:
        return [*self._gauges(), *self.counters.collect()]

    def _gauges(self) -> Iterator[Metric]:
        yield GaugeMetricFamily("threadwise_store_up", "The store works.", int(bool(self.states)))
        about = "This process last found an agent away."
        yield GaugeMetricFamily("threadwise_agent_away", about, int(self.is_agent_away))
        listening = {state.name for state in self.states if state.health == "listening"}
        up = GaugeMetricFamily("threadwise_up", "It listens and can send.", labels=["account"])
        for name in self.accounts:
            up.add_metric([name], int(name in listening))
        yield up
        for name, about in _GAUGES.items():
            gauge = GaugeMetricFamily(f"threadwise_{name}", about, labels=["account"])
            for state in self.states:
                gauge.add_metric([state.name], getattr(state, name))
            yield gauge
