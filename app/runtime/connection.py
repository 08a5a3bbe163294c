"""An account while the gateway runs."""

from collections.abc import Collection, Sequence
from enum import Enum, auto
from functools import partial
from typing import Any

from attrs import frozen

from threadwise.app.config.review import NEEDS_OUR_STORE
from threadwise.app.runtime.metrics import AccountMetrics
from threadwise.app.runtime.plug_ins import offers
from threadwise.domain.delivery.pacing import Pace
from threadwise.domain.inputs.settings import redacted
from threadwise.domain.inputs.text import one_line
from threadwise.domain.routing.agents import Route
from threadwise.ports.clock import Clock
from threadwise.ports.store import KeepsTimers, Store, Unhurried
from threadwise.ports.transport import (
    Account,
    AccountRefused,
    Archive,
    Presence,
    Recoverable,
    Reviews,
    Rules,
    SingleWriter,
    Transport,
    Unrepeatable,
)


class Status(Enum):
    STARTING = auto()
    """It has never worked, so a refusal means that its settings are wrong."""
    WORKING = auto()
    """This gateway runs its jobs, whichever one listens."""
    RESTING = auto()
    """Another gateway does all its work."""
    DOWN = auto()


def is_single_writer(account: Account) -> bool:
    return offers(account, SingleWriter) and account.has_single_writer


class Connection:
    def __init__(
        self,
        account: Account,
        store: Store,
        clock: Clock,
        secrets: Collection[str] = (),
        *,
        routes: Sequence[Route] = (),
        has_single_writer: bool = False,
    ) -> None:
        self.account = account
        self.routes = routes
        self.metrics = AccountMetrics()
        self.pace = Pace()
        self._secrets = secrets
        self.name = account.name
        self.platform = account.platform
        self.has_single_writer = has_single_writer or is_single_writer(account)
        vault = AccountVault(store, account.name, self.has_single_writer)
        self._new_transport = partial(account.transport, vault, clock)
        self._store = store
        self._use(self._new_transport())
        self.rules: Rules | None = None
        """None until the bot knows its own identity."""
        self.status = Status.STARTING
        self.is_catching_up = False
        """Its jobs wait meanwhile: one may have been edited, deleted or stopped since."""
        self.problem: str | None = "starting"
        """None while this gateway listens, or stands by for the one that does."""

    async def connect(self) -> Rules:
        """An account of a user's own shows only through its rules that it wants review."""
        rules = await self.transport.connect()
        is_reviewed = offers(rules, Reviews) and (
            rules.oversight.mode != "off" or rules.oversight.account
        )
        if is_reviewed and not isinstance(self._store, KeepsTimers):
            raise AccountRefused(f"review {NEEDS_OUR_STORE}")
        self.rules = rules
        return rules

    def succeed(self, before: "Connection | None") -> None:
        """In a reload. New settings have been checked, so a refusal is an outage like any other."""
        is_untried = before and before.account == self.account and before.status is Status.STARTING
        if not is_untried:
            self.status, self.problem = Status.DOWN, "reloading"
        self.pace = before.pace if before else self.pace

    def become(self, status: Status, *, is_catching_up: bool = False) -> None:
        self.status, self.problem, self.is_catching_up = status, None, is_catching_up

    def go_down(self, problem: str) -> str:
        """Returns the problem as it may be stored."""
        self.status = self.status if self.status is Status.STARTING else Status.DOWN
        self.problem = one_line(self.redacted(problem), 300)
        return self.problem

    def redacted(self, error: str) -> str:
        """An error's text, fit to be stored and shown."""
        return redacted(error, self._secrets)

    async def start_afresh(self) -> None:
        """Drop what the transport holds in memory: another gateway has been writing meanwhile."""
        old, self.rules = self.transport, None
        self._use(self._new_transport())
        await old.close()

    def _use(self, transport: Transport) -> None:
        self.transport = transport
        self.archive = transport if isinstance(transport, Archive) else None
        self.recoverable = transport if isinstance(transport, Recoverable) else None
        self.lazy_store = (
            self._store if self.recoverable and isinstance(self._store, Unhurried) else None
        )
        self.presence = transport if isinstance(transport, Presence) else None
        self.unrepeatable = transport if isinstance(transport, Unrepeatable) else None


@frozen
class AccountVault:
    store: Store
    account: str
    seated: bool = False

    async def load(self, key: str) -> Any:
        return await self.store.load(self.account, key)

    async def save(self, key: str, value: Any, *, expires: bool = False) -> None:
        await self.store.save(self.account, key, value, expires=expires, seated=self.seated)
