"""Claiming jobs as they fall due, and running them side by side."""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial

from threadwise.app.runtime.accounts import Accounts
from threadwise.app.runtime.capacity import Capacity, Share
from threadwise.app.runtime.connection import Connection, Status
from threadwise.app.runtime.resources import Resources
from threadwise.app.runtime.tasks import background_tasks
from threadwise.app.runtime.turns import Worker
from threadwise.domain.jobs.sharing import Holding, Offer
from threadwise.domain.routing.effects import Pause, Routed, Stop
from threadwise.ports.store import RENEWAL_SECONDS, Claimable, Claims, KeepsTimers, MakesOffers

_WIND_DOWN_SECONDS = 45  # systemd kills after 90
_BUSY_LOOK_SECONDS = 0.5  # not at every wake-up: under load, nearly all are about turns
_BACKLOG_LOOK_SECONDS = 1


class Dispatcher:
    def __init__(self, accounts: Accounts, resources: Resources) -> None:
        self._accounts = accounts
        self._connections = accounts.connections
        self._claiming_for: Mapping[str, Connection] = {}
        self._resources = resources
        self._store, self._clock, self._limits = resources.store, resources.clock, resources.limits
        self._workers: dict[Worker, asyncio.Task[None]] = {}
        self._capacity = Capacity(resources.limits, resources.agents, self._on_freed)
        self._offers = resources.store if isinstance(resources.store, MakesOffers) else None
        self._may_have_backlog = False
        self._next_look_at = 0.0
        self._wake = asyncio.Event()
        self._has_stop = asyncio.Event()
        self._closed = asyncio.Event()
        self._drained = asyncio.Event()

    def wake(self) -> None:
        self._wake.set()

    def use(self, resources: Resources) -> None:
        """For the jobs that begin from now on."""
        self._resources, self._limits = resources, resources.limits
        self._capacity.resize(resources.limits, resources.agents)
        self.wake()

    def is_using(self, part: object) -> bool:
        """Whether a job still needs that connection or agent."""
        is_claiming = any(part is each for each in self._claiming_for.values())
        return is_claiming or any(worker.uses(part) for worker in self._workers)

    def on_stored(self, stored: Sequence[Routed]) -> None:
        """React to messages that were just stored. With none, an account may have come up."""
        if not stored:
            self.wake()
        effects = [effect for routed in stored for effect in routed.effects]
        stopped = {effect.session for effect in effects if isinstance(effect, Stop)}
        if stopped or any(isinstance(effect, Pause) for effect in effects):
            self._has_stop.set()  # the store may know of turns in other sessions
        for worker in self._workers if stopped else ():
            if worker.job.session in stopped:
                worker.stop()

    def close(self) -> None:
        """Make `run` return, after a grace period for running jobs and for sends still waiting."""
        self._closed.set()
        self.wake()

    async def run(self) -> None:
        if isinstance(self._store, KeepsTimers) and not self._store.is_shared:
            self._store.watch_others(self._has_stop.set)  # an operator may have paused a session
        try:
            async with background_tasks(
                self._store.watch(self.wake), self._dispatch(), self._renew_leases()
            ):
                await self._closed.wait()
                with suppress(TimeoutError):
                    async with self._clock.timeout(self._limits.shutdown_grace_seconds):
                        await self._drained.wait()
                await self._wind_down()  # while leases are still renewed
        finally:
            await self._interrupt()

    async def _wind_down(self) -> None:
        """A mail that is cut off before the server's reply would be sent again."""
        transports = filter(None, (each.unrepeatable for each in self._accounts.open_connections()))
        with suppress(TimeoutError):
            async with self._clock.timeout(_WIND_DOWN_SECONDS):
                await asyncio.gather(*(transport.wind_down() for transport in transports))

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
        """That is also how a worker hears of a stop."""
        while True:
            with suppress(TimeoutError):
                async with self._clock.timeout(RENEWAL_SECONDS if self._store.is_shared else None):
                    await self._has_stop.wait()
            self._has_stop.clear()
            workers = dict(self._workers)
            renewals = (
                await self._store.renew([worker.job for worker in workers]) if workers else {}
            )
            for worker, task in workers.items():
                if renewals[worker.job.id] == "stop":
                    worker.stop()
                elif renewals[worker.job.id] == "lost" and self._store.is_shared:
                    task.cancel()

    async def _start_due_jobs(self) -> float | None:
        """Returns how long to wait, if nothing wakes the dispatcher before."""
        self._wake.clear()
        self._may_have_backlog = True
        rules = {
            name: connection.rules
            for name, connection in self._connections.items()
            if connection.status is Status.WORKING
            and connection.rules
            and not connection.is_catching_up
        }
        workers, agents = self._capacity.free_workers(rules), self._capacity.free_agents()
        if not workers:
            return None
        only: Claimable = "any"
        if self._closed.is_set():
            only = "untried_sends"
        elif agents <= 0:
            if 0 < (pause := self._next_look_at - self._clock.now()) <= _BUSY_LOOK_SECONDS:
                return pause
            self._next_look_at, only = self._clock.now() + _BUSY_LOOK_SECONDS, "without_agent"
        connections = self._claiming_for = dict(self._connections)  # a reload may come meanwhile
        claims, holdings, has_left_some = await self._claim(workers, agents, only)
        self._claiming_for = {}
        self._may_have_backlog = has_left_some or only != "any" or len(workers) < len(rules)
        # After an outage the store may hand this gateway a job that it is still working on.
        again = {job.id for job in claims.jobs if job.fence > 1}
        for worker, task in self._workers.items() if again else ():
            if worker.job.id in again:
                task.cancel()
        for job in claims.jobs:
            share = Share(self._capacity, holdings[job.id])
            worker = Worker(
                job, connections[job.account], rules[job.account], share, self._resources
            )
            self._workers[worker] = asyncio.create_task(worker.run())
            self._workers[worker].add_done_callback(partial(self._release, worker))
        if has_left_some and self._offers:
            return min(claims.wait_seconds or _BACKLOG_LOOK_SECONDS, _BACKLOG_LOOK_SECONDS)
        return claims.wait_seconds

    async def _claim(
        self, workers: Mapping[str, int], agents: int, only: Claimable
    ) -> tuple[Claims, Mapping[str, Holding], bool]:
        """With what each job's worker holds, and whether due jobs were left."""
        if not self._offers:
            limit = min(
                *workers.values(), agents if only == "any" else self._capacity.shares.workers
            )
            claims = await self._store.claim(workers.keys(), limit, only=only)
            holdings = {
                job.id: Holding(
                    account=job.account, sender="", wants_agent=job.answer is None, agent=job.agent
                )
                for job in claims.jobs
            }
            return claims, holdings, len(claims.jobs) == limit
        sees_all_work = not self._store.is_shared and len(workers) == len(self._connections)
        choose = self._capacity.chooser(self._clock.now(), sees_all_work=sees_all_work)
        has_left_some = False

        def chosen(offers: Sequence[Offer]) -> Collection[str]:
            nonlocal holdings, has_left_some
            found = choose(offers)
            holdings, has_left_some = holdings | found, len(found) < len(offers)
            return found

        holdings = {}
        claims = await self._offers.claim_chosen(
            workers.keys(), max(workers.values()), chosen, only=only
        )
        return claims, holdings, has_left_some

    def _on_freed(self) -> None:
        if self._may_have_backlog:
            self.wake()

    def _release(self, worker: Worker, _: object) -> None:
        del self._workers[worker]
        worker.share.end()
        if self._closed.is_set():
            self.wake()

    async def _interrupt(self) -> None:
        interrupted = dict(self._workers)
        for task in interrupted.values():
            task.cancel()
        await asyncio.gather(*interrupted.values(), return_exceptions=True)
        await asyncio.gather(*(worker.give_back() for worker in interrupted))
