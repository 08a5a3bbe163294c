"""Claiming jobs as they fall due, and running them side by side up to a limit."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial

from threadwise.app.runtime.connection import Connection, Status
from threadwise.app.runtime.tasks import background_tasks
from threadwise.app.runtime.turns import Worker, Workshop
from threadwise.domain.routing.effects import Routed, Stop
from threadwise.ports.store import RENEWAL_SECONDS, Claimable

# While every slot has a slow agent, alerts and the gateway's own notices still go out.
_SPARE_WORKERS = 8
_BUSY_LOOK_SECONDS = 0.5  # not at every wake-up: under load, nearly all are about turns


class Dispatcher:
    def __init__(self, connections: Mapping[str, Connection], shop: Workshop) -> None:
        self._connections = connections
        self._shop = shop
        self._store, self._clock, self._limits = shop.store, shop.clock, shop.limits
        self._workers: dict[Worker, asyncio.Task[None]] = {}
        self._next_look_at = 0.0
        self._wake = asyncio.Event()
        self._closed = asyncio.Event()
        self._drained = asyncio.Event()

    def wake(self) -> None:
        self._wake.set()

    def notice(self, stored: Sequence[Routed]) -> None:
        """React to messages that were just stored. With none, an account may have come up."""
        if not stored:
            self.wake()
        stopped = {e.session for routed in stored for e in routed.effects if isinstance(e, Stop)}
        for worker in self._workers:
            if worker.job.session in stopped:
                worker.stop()

    def close(self) -> None:
        """Make `run` return, after a grace period for running jobs and for sends still waiting."""
        self._closed.set()
        self.wake()

    async def run(self) -> None:
        try:
            async with background_tasks(
                self._store.watch(self.wake), self._dispatch(), self._renew_leases()
            ):
                await self._closed.wait()
                with suppress(TimeoutError):
                    async with self._clock.timeout(self._limits.shutdown_grace_seconds):
                        await self._drained.wait()
        finally:
            await self._interrupt()

    async def _dispatch(self) -> None:
        while True:
            is_closing = self._closed.is_set()
            wait_seconds = await self._start_due_jobs()
            if is_closing and not self._workers:
                self._drained.set()
            with suppress(TimeoutError):
                async with self._clock.timeout(wait_seconds):
                    await self._wake.wait()

    async def _renew_leases(self) -> None:
        while self._store.is_shared:
            await self._clock.sleep(RENEWAL_SECONDS)
            workers = dict(self._workers)
            renewals = (
                await self._store.renew([worker.job for worker in workers]) if workers else {}
            )
            for worker, task in workers.items():
                if renewals[worker.job.id] == "stop":
                    worker.stop()
                elif renewals[worker.job.id] == "lost":
                    task.cancel()

    async def _start_due_jobs(self) -> float | None:
        """Returns how long to wait, if nothing wakes the dispatcher before."""
        self._wake.clear()
        free = self._limits.concurrent_turns - len(self._workers)
        only: Claimable = "any"
        if self._closed.is_set():
            free, only = free + _SPARE_WORKERS, "untried_sends"
        elif free <= 0:
            if 0 < (pause := self._next_look_at - self._clock.now()) <= _BUSY_LOOK_SECONDS:
                return pause
            self._next_look_at = self._clock.now() + _BUSY_LOOK_SECONDS
            free, only = free + _SPARE_WORKERS, "without_agent"
        rules = {
            name: connection.rules
            for name, connection in self._connections.items()
            if connection.status is Status.WORKING and connection.rules
        }
        if not (free and rules):
            return None
        claims = await self._store.claim(rules.keys(), free, only=only)
        # After an outage the store may hand this gateway a job that it is still working on.
        claimed = {job.id for job in claims.jobs}
        for worker, task in self._workers.items():
            if worker.job.id in claimed:
                task.cancel()
        for job in claims.jobs:
            worker = Worker(job, self._connections[job.account], rules[job.account], self._shop)
            self._workers[worker] = asyncio.create_task(worker.run())
            self._workers[worker].add_done_callback(partial(self._release, worker))
        return claims.wait_seconds

    def _release(self, worker: Worker, _: object) -> None:
        if len(self._workers) >= self._limits.concurrent_turns or self._closed.is_set():
            self.wake()
        del self._workers[worker]

    async def _interrupt(self) -> None:
        interrupted = dict(self._workers)
        for task in interrupted.values():
            task.cancel()
        await asyncio.gather(*interrupted.values(), return_exceptions=True)
        await asyncio.gather(*(worker.give_back() for worker in interrupted))
