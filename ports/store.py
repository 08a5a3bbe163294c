"""Lasting state. Each method but `expire` is atomic, and durable when it returns.

Work is a queue of jobs in lanes. A session's turns share a lane, and only the first open job of a
lane can be claimed, so they run in order. Each claim has a new fence; a write under an older one
raises `LeaseLost`.

Where a method takes a function, that function is pure. It is given the account's memory, and what
it asks to remember is written in the same transaction.
"""

from collections.abc import Callable, Collection, Sequence
from typing import Any, NoReturn, Protocol, runtime_checkable

from threadwise.domain.conversation.answer import Answer
from threadwise.domain.delivery.steps import Step
from threadwise.domain.inputs.wire import Json
from threadwise.domain.jobs.holding import Awaited
from threadwise.domain.jobs.job import (
    Answered,
    Change,
    Claimable,
    Claims,
    Ended,
    Ending,
    Job,
    Postponed,
    Renewal,
    Stepped,
)
from threadwise.domain.jobs.leases import LEASE_SECONDS, RENEWAL_SECONDS
from threadwise.domain.jobs.queueing import MAX_WAITING
from threadwise.domain.jobs.sharing import Offer
from threadwise.domain.routing.effects import Routed
from threadwise.domain.routing.memory import Memory
from threadwise.domain.routing.targets import Destination

# fmt: off
__all__ = [
    "LEASE_SECONDS", "MAX_WAITING", "RENEWAL_SECONDS", "Answered", "Change", "Claimable", "Claims",
    "Ended", "Ending", "Job", "LeaseLost", "Postponed", "Renewal", "Stepped", "Store", "StoreError",
]
# fmt: on


class StoreError(Exception):
    """The store cannot be opened. The message says why."""


class NoState(StoreError):
    """No gateway has run here, so there are no records to open."""


class LeaseLost(Exception):
    """Another gateway has the job, or the seat, by now."""


class Store(Protocol):
    """The gateway's lasting state. `threadwise.testing.contracts.StoreContract` checks one."""

    @property
    def is_shared(self) -> bool:
        """If so, other gateways use it too, and seats and jobs last `LEASE_SECONDS` unless renewed."""

    async def open(self) -> None:
        """Migrate. Unless shared, put back the jobs that a process left behind."""

    async def close(self) -> None: ...

    async def watch(self, on_news: Callable[[], None]) -> NoReturn:
        """Call `on_news` whenever a job may have become ready, through this process or another."""

    async def take_seat(self, account: str) -> bool:
        """Become, or stay, the one gateway that may `ingest` for the account.

        A holder that was replaced gets False once, even if the seat is free again.
        """

    async def leave_seats(self) -> None: ...

    async def report(self, account: str, problem: str) -> None:
        """Record why the account is down. The next `ingest` clears it."""

    async def renew(self, jobs: Collection[Job]) -> dict[str, Renewal]:
        """Extend their leases. Every write for a job does that too."""

    async def expire(self, records_seconds: float, sessions_seconds: float) -> None:
        """Delete records of messages and ended jobs, and what sessions remember, past those ages."""

    async def load(self, account: str, key: str) -> Any:
        """A value saved for the account's transport, or None."""

    async def save(
        self, account: str, key: str, value: Any, *, expires: bool = False, seated: bool = False
    ) -> None:
        """With `seated`, only if no other gateway has the account's seat."""

    async def cursor(self, account: str) -> Json | None: ...

    async def ingest(
        self,
        account: str,
        identity: str,
        routes: Sequence[Callable[[Memory], Routed]],
        cursor: Json,
    ) -> list[Routed]:
        """Route events and store the results with the cursor. Returns those not seen before."""

    async def enqueue(
        self, account: str, job_id: str, answer: Answer, resolve: Callable[[Memory], Destination]
    ) -> None:
        """Queue a send, unless `job_id` was queued before."""

    async def claim(
        self, accounts: Collection[str], limit: int, *, only: Claimable = "any"
    ) -> Claims:
        """Take the jobs that have been due the longest.

        "without_agent" is all but turns. "untried_sends" are taken whether they are due or not.
        """

    async def advance(self, job: Job, *changes: Change) -> Step | None:
        """Store the changes in order. Returns the step that the last `Stepped` gave."""


@runtime_checkable
class MakesOffers(Protocol):
    """Optional, and not public yet. Without it, jobs are taken oldest first, whoever sent them."""

    async def claim_chosen(
        self,
        accounts: Collection[str],
        limit: int,
        choose: Callable[[Sequence[Offer]], Collection[str]],
        *,
        only: Claimable,
    ) -> Claims:
        """Take those that `choose` names. It is offered more than `limit` if there are more, and
        then the oldest of each sender. `wait_seconds` is until the next that was not offered."""


@runtime_checkable
class Unhurried(Protocol):
    """Optional, and not public yet: for what a crash may lose, since it would be found again.

    These are atomic, but durable only once a later call is. They may wait a moment for that one.
    """

    async def ingest_lazily(
        self,
        account: str,
        identity: str,
        routes: Sequence[Callable[[Memory], Routed]],
        cursor: Json,
    ) -> list[Routed]: ...

    async def advance_lazily(self, job: Job, *changes: Change) -> None: ...


@runtime_checkable
class Recalls(Protocol):
    """Optional, and not public yet. Without it, a user's policy function runs in a transaction."""

    async def recall(self, account: str, key: str) -> Any:
        """An entry of the account's memory, read under no lock."""


@runtime_checkable
class KeepsTimers(Protocol):
    """Optional, and not public yet: timers, questions, state, pauses, review, and sends for later.

    Without it, a turn that asks for one of those fails, and such a send is refused.
    """

    async def fire_timers(self, account: str) -> float | None:
        """Queue the turns of those that are due. Returns the seconds until the next is."""

    def watch_timers(self, account: str, on_change: Callable[[], None]) -> None:
        """Call `on_change` whenever one may have been added, through this process or another."""

    async def awaited(self, agent: str) -> Awaited: ...

    async def lapse(self, account: str, question_id: str) -> None:
        """Withdraw it if it is still open, and queue the turn that would follow its expiry."""

    def watch_others(self, on_change: Callable[[], None]) -> None:
        """Call `on_change` whenever another process may have written."""
