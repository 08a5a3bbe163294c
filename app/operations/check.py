"""Running every check, each under a deadline of its own."""

import asyncio
from collections.abc import AsyncIterator, Coroutine, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from attrs import define, evolve, field, frozen

from threadwise.app.config.http import HttpServer
from threadwise.app.config.registry import StoreSettings, SystemClock, platforms
from threadwise.app.config.review import channels_on
from threadwise.app.operations.check_function import check_function
from threadwise.app.operations.check_http import check_address
from threadwise.app.runtime.connection import AccountVault
from threadwise.app.runtime.threads import DaemonThreads
from threadwise.domain.chat.policy import CHANNEL_SETTINGS, ChatPolicy
from threadwise.domain.inputs.settings import redacted, secrets_of
from threadwise.domain.inputs.text import one_line
from threadwise.domain.routing.agents import Route, is_open_to_all
from threadwise.domain.routing.effects import DEFAULT_AGENT
from threadwise.ports.agent import Agent, RunsPrograms
from threadwise.ports.checks import CheckedAgent, Finding
from threadwise.ports.clock import Clock
from threadwise.ports.platform import Platform
from threadwise.ports.store import Store
from threadwise.ports.transport import Account, TransportError, Vault

DEADLINE_SECONDS = 20

T = TypeVar("T")


@frozen
class Part:
    """What was found about an account, the agent or the store. Its texts are safe to show."""

    name: str
    findings: Sequence[Finding]


@define
class ScratchVault:
    """It reads through to the gateway's vault. What is saved stays here."""

    beneath: Vault | None = None
    _saved: dict[str, Any] = field(factory=dict)

    async def load(self, key: str) -> Any:
        if key in self._saved or self.beneath is None:
            return self._saved.get(key)
        return await self.beneath.load(key)

    async def save(self, key: str, value: Any, *, expires: bool = False) -> None:
        self._saved[key] = value


def count(parts: Iterable[Part], status: str) -> int:
    return sum(finding.status == status for part in parts for finding in part.findings)


def run_blocking(work: Coroutine[Any, Any, T]) -> T:
    """As `asyncio.run`, but a name look-up that hangs does not keep the program alive."""
    with asyncio.Runner() as runner:
        runner.get_loop().set_default_executor(DaemonThreads())
        return runner.run(work)


async def check_all(
    accounts: Sequence[Account],
    agents: Mapping[str, Agent],
    store: StoreSettings | None,
    http: HttpServer | None = None,
    routes: Sequence[Route] = (),
) -> list[Part]:
    clock = SystemClock()
    secrets = secrets_of(*agents.values(), *accounts) | (store.secrets() if store else set())
    state: Store | None = None

    async def open_state() -> AsyncIterator[Finding]:
        nonlocal state
        if store:
            finding, state = await store.check(clock)
            yield finding

    async def part(name: str, findings: AsyncIterator[Finding]) -> Part:
        return Part(name, [_safe(finding, secrets) for finding in await _collect(findings)])

    of_store = await part("store", open_state())  # first, since accounts read their vaults in it
    parts = [
        part(each.name, _account(each, state, clock, channels_on(each, accounts)))
        for each in accounts
    ]
    parts += [
        part(
            "agent" if name == DEFAULT_AGENT else f"agents.{name}",
            _agent(name, agent, accounts, routes),
        )
        for name, agent in agents.items()
    ]
    try:
        found = await asyncio.gather(*parts)
    finally:
        if state:
            await state.close()
    return [*found, of_store, *([await part("http", check_address(http, store))] if http else [])]


async def _collect(findings: AsyncIterator[Finding]) -> list[Finding]:
    """What was found before a failure is kept."""
    found = []
    try:
        async with asyncio.timeout(DEADLINE_SECONDS):
            async for finding in findings:
                found.append(finding)
    except TimeoutError:
        detail = f"no answer within {DEADLINE_SECONDS:g} s"
        fix = "see that the address is right, the server is well, and no firewall is in the way"
        found.append(Finding("fault", "connection", detail, fix))
    except Exception as error:  # a plug-in's, or from a server that is not what it should be
        is_plain = isinstance(error, TransportError)
        detail = str(error) if is_plain else f"{type(error).__name__}: {error}"
        fix = "see that the address and the login are right, and look at the server's log"
        found.append(Finding("fault", "connection", detail, fix))
    return found


async def _account(
    account: Account, state: Store | None, clock: Clock, review_channels: set[str]
) -> AsyncIterator[Finding]:
    fitting = (each for each in platforms().values() if isinstance(account, each.account))
    platform = next(fitting, None) or Platform(account=type(account))
    vault: Vault = AccountVault(state, account.name) if state else ScratchVault()
    vault = vault if platform.check_may_save else ScratchVault(vault)
    extra: list[str] = []
    if isinstance(account, ChatPolicy):
        # Its check sees that the bot is in each channel that it names, and logins may be rationed.
        named = {channel for key in CHANNEL_SETTINGS for channel in getattr(account, key)}
        extra = sorted(review_channels - named)
        account = evolve(account, ambient_channels=(*account.ambient_channels, *extra))
    async for finding in (platform.check or _connect)(account, vault, clock):
        if finding.topic == "ambient_channels" and finding.detail.endswith(tuple(extra)):
            fix = finding.fix.replace("ambient_channels", "review_channel")
            yield evolve(finding, topic="review_channel", fix=fix)
        else:
            yield finding


async def _connect(account: Account, vault: Vault, clock: Clock) -> AsyncIterator[Finding]:
    transport = account.transport(vault, clock)
    try:
        yield Finding("ok", "login", f"connected as {(await transport.connect()).identity}")
    finally:
        await transport.close()


async def _agent(
    name: str, agent: Agent, accounts: Sequence[Account], routes: Sequence[Route]
) -> AsyncIterator[Finding]:
    if name != DEFAULT_AGENT and all(route.agent != name for route in routes):
        yield Finding("warning", "route", "no message reaches it", "add a [[route]] that names it")
    for account in accounts:
        admits_all = "*" in getattr(account, "allow", ())
        if (
            admits_all
            and isinstance(agent, RunsPrograms)
            and is_open_to_all(name, routes, account.name)
        ):
            detail = f'allow is "*" on {account.name}, so anyone may have a shell on this machine'
            yield Finding(
                "warning", "allow", detail, "list only people whom you would give a login"
            )
    yield await agent.check() if isinstance(agent, CheckedAgent) else check_function(agent)


def _safe(finding: Finding, secrets: Iterable[str]) -> Finding:
    detail, fix = (one_line(redacted(text, secrets), 500) for text in (finding.detail, finding.fix))
    return evolve(finding, detail=detail, fix=fix)
