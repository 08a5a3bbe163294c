"""What this gateway's workers hold, and waiting for a share of it. The rules are in sharing.py."""

import asyncio
from collections import Counter, deque
from collections.abc import Callable, Iterable, Sequence
from math import inf
from typing import Any

from attrs import evolve

from threadwise.app.config.limits import Limits
from threadwise.domain.jobs import sharing
from threadwise.domain.jobs.sharing import Holding, Offer, Shares

_REMEMBERED_TURNS = 32


def _shares(limits: Limits, agents: Iterable[str]) -> Shares:
    return Shares(
        agents=limits.concurrent_turns,
        file_bytes=limits.file_bytes_in_flight,
        attempts=limits.agent_attempts,
        names=tuple(agents),
    )


class Capacity:
    def __init__(self, limits: Limits, agents: Iterable[str], on_freed: Callable[[], None]) -> None:
        self.shares = _shares(limits, agents)
        self.held: dict[Share, Holding] = {}
        self.lately: deque[Holding] = deque(maxlen=_REMEMBERED_TURNS)
        self.agents = {name: asyncio.Semaphore(self.shares.agents) for name in self.shares.names}
        self.changed = asyncio.Event()
        self._on_freed = on_freed
        self._first_claim_at = inf

    def resize(self, limits: Limits, agents: Iterable[str]) -> None:
        """Running turns keep their places, and count against the new limit when jobs are claimed."""
        before, self.shares = self.shares, _shares(limits, agents)
        for name in self.shares.names:
            if name not in before.names or before.agents != self.shares.agents:
                self.agents[name] = asyncio.Semaphore(self.shares.agents)
        self.announce()

    def free_workers(self, accounts: Iterable[str]) -> dict[str, int]:
        """For those that have any."""
        used = Counter(holding.account for holding in self.held.values())
        return {name: free for name in accounts if (free := self.shares.workers - used[name]) > 0}

    def free_agents(self) -> int:
        return self.shares.free_agents(self.held.values())

    def chooser(self, now: float, *, sees_all_work: bool) -> Callable[..., dict[str, Holding]]:
        """It works on a copy, so the store may call it on any thread."""
        held, lately = tuple(self.held.values()), tuple(self.lately)
        self._first_claim_at = min(self._first_claim_at, now)
        uptime = now - self._first_claim_at

        def choose(offers: Sequence[Offer]) -> dict[str, Holding]:
            offers = sharing.worth_the_risk(
                offers, held + lately, self.shares, uptime, sees_all_work=sees_all_work
            )
            return sharing.choose(offers, held, lately, self.shares, now)

        return choose

    def announce(self) -> None:
        changed, self.changed = self.changed, asyncio.Event()
        changed.set()
        self._on_freed()


class Share:
    """One worker's part, from its claim to its end."""

    def __init__(self, capacity: Capacity, holding: Holding) -> None:
        self._capacity = capacity
        self._agent = holding.agent
        self._place: asyncio.Semaphore | None = None
        capacity.held[self] = holding

    def step_aside(self) -> None:
        """While it fetches, another turn may have its place with the agent."""
        self._change(wants_agent=False)

    async def reserve(self, file_bytes: int) -> None:
        capacity = self._capacity
        own = capacity.held[self]
        # One that holds large files already does not wait: two such could wait for each other.
        must_fit = own.file_bytes <= sharing.SMALL_FILES_BYTES < file_bytes
        while must_fit and not capacity.shares.has_room(
            own.account, file_bytes, capacity.held.values()
        ):
            await capacity.changed.wait()
        self._change(file_bytes=max(file_bytes, own.file_bytes))

    async def take_agent(self, file_bytes: int) -> None:
        """`file_bytes` is what the turn has come to hold."""
        self._change(wants_agent=True, file_bytes=file_bytes)
        places = self._capacity.agents[self._agent]
        await places.acquire()
        self._place = places

    def leave_agent(self) -> None:
        if self._place:
            self._place.release()
            self._place = None
        self._change(wants_agent=False)

    def acquit(self) -> None:
        """Not before its answer is on the way to the store: the next suspect may kill at once."""
        self._change(alone_until=None)

    def end(self) -> None:
        if self in self._capacity.held:
            self.leave_agent()
            self._capacity.lately.append(self._capacity.held.pop(self))
            self._capacity.announce()

    def _change(self, **changes: Any) -> None:
        before = self._capacity.held.get(self)
        if before and any(getattr(before, name) != value for name, value in changes.items()):
            self._capacity.held[self] = evolve(before, **changes)
            self._capacity.announce()
