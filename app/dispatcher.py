"""Claiming jobs as they fall due, and running them side by side up to a limit."""

import asyncio
import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress

from threadwise.app.limits import Limits
from threadwise.app.link import Link
from threadwise.app.logs import log
from threadwise.app.worker import Worker
from threadwise.domain.routing import Routed, Stop
from threadwise.ports.agent import Agent
from threadwise.ports.clock import Clock
from threadwise.ports.store import LeaseLost, Store


class Dispatcher:
    def __init__(
        self, links: Mapping[str, Link], agent: Agent, store: Store, clock: Clock, limits: Limits
    ) -> None:
        self._links = links
        self._agent = agent
        self._store = store
        self._clock = clock
        self._limits = limits
        self._workers: dict[Worker, asyncio.Task[None]] = {}
        self._wake = asyncio.Event()
        self._closing = False

    def wake(self) -> None:
        self._wake.set()

    def notice(self, stored: Sequence[Routed]) -> None:
        """React to messages that were just stored."""
        stopped = {e.session for routed in stored for e in routed.effects if isinstance(e, Stop)}
        for worker in self._workers:
            if worker.job.session in stopped:
                worker.stop()
        self.wake()

    def close(self) -> None:
        """Make `run` return, after a grace period for running jobs and for sends still waiting."""
        self._closing = True
        self.wake()

    async def run(self) -> None:
        try:
            while not self._closing:
                await self._rest(until=await self._start_due_jobs())
            with suppress(TimeoutError):
                async with self._clock.timeout(self._limits.shutdown_grace_seconds):
                    await self._start_due_jobs()
                    while self._workers:
                        await self._rest(until=None)
                        await self._start_due_jobs()
        finally:
            await self._interrupt()

    async def _start_due_jobs(self) -> float | None:
        """Returns when to look again, if nothing wakes the dispatcher before."""
        self._wake.clear()
        free = self._limits.concurrent_turns - len(self._workers)
        accounts = [name for name, link in self._links.items() if link.is_listening]
        if not (free and accounts):
            return None
        claims = await self._store.claim(accounts, free, closing=self._closing)
        for job in claims.jobs:
            link = self._links[job.account]
            worker = Worker(job, link, self._agent, self._store, self._clock, self._limits)
            self._workers[worker] = asyncio.create_task(self._work(worker))
        return claims.next_due

    async def _rest(self, until: float | None) -> None:
        with suppress(TimeoutError):
            async with self._clock.timeout(None if until is None else until - self._clock.now()):
                await self._wake.wait()

    async def _work(self, worker: Worker) -> None:
        try:
            await worker.run()
        except LeaseLost:
            log(logging.WARNING, "taken over", turn=worker.job.id)
        except Exception as error:
            log(logging.ERROR, "failed", turn=worker.job.id, trace=error)
            await self._store.finish(
                worker.job, "failed", f"internal error: {type(error).__name__}"
            )
        finally:
            del self._workers[worker]
            self.wake()

    async def _interrupt(self) -> None:
        interrupted = dict(self._workers)
        for task in interrupted.values():
            task.cancel()
        await asyncio.gather(*interrupted.values(), return_exceptions=True)
        for worker in interrupted:
            # If the store is not to be had, the next start resumes the job all the same.
            with suppress(LeaseLost, TimeoutError):
                async with self._clock.timeout(1):
                    await self._store.postpone(worker.job, 0, pardon=True)
