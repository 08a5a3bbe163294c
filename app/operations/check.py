"""Running every check side by side, each under a deadline."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Coroutine, Iterable, Sequence
from typing import Any, TypeVar

from attrs import define, evolve, field, frozen

from threadwise.app.config.http import HttpServer
from threadwise.app.config.registry import StoreSettings, SystemClock, platforms
from threadwise.app.logs import redacted
from threadwise.app.operations.check_http import check_address
from threadwise.app.runtime.connection import AccountVault
from threadwise.app.runtime.threads import DaemonThreads
from threadwise.domain.inputs.settings import secrets_of
from threadwise.domain.inputs.text import one_line
from threadwise.ports.agent import Agent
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


class StateCheck:
    """`vault` waits for `check`, which opens the store if there is one."""

    def __init__(self, settings: StoreSettings | None, clock: Clock) -> None:
        self._settings = settings
        self._clock = clock
        self._store: Store | None = None
        self._is_settled = asyncio.Event()

    async def check(self) -> AsyncIterator[Finding]:
        try:
            if self._settings:
                finding, self._store = await self._settings.check(self._clock)
                yield finding
        finally:
            self._is_settled.set()

    async def vault(self, account: str) -> Vault:
        await self._is_settled.wait()
        return AccountVault(self._store, account) if self._store else ScratchVault()

    async def close(self) -> None:
        if self._store:
            await self._store.close()


def count(parts: Iterable[Part], status: str) -> int:
    return sum(finding.status == status for part in parts for finding in part.findings)


def wait_for(work: Coroutine[Any, Any, T]) -> T:
    """As `asyncio.run`, but a name look-up that hangs does not keep the program alive."""
    with asyncio.Runner() as runner:
        runner.get_loop().set_default_executor(DaemonThreads())
        return runner.run(work)


async def check_all(
    accounts: Sequence[Account],
    agent: Agent | None,
    store: StoreSettings | None,
    http: HttpServer | None = None,
) -> list[Part]:
    clock = SystemClock()
    secrets = secrets_of(agent, *accounts) | (store.secrets() if store else set())
    state = StateCheck(store, clock)
    checks = [(account.name, _account(account, state, clock)) for account in accounts]
    checks += [("agent", _agent(agent))] if agent else []
    checks += [("store", state.check())]
    checks += [("http", check_address(http))] if http else []
    try:
        found = await asyncio.gather(*(_collect(findings) for _, findings in checks))
    finally:
        await state.close()
    return [
        Part(name, [_safe(finding, secrets) for finding in findings])
        for (name, _), findings in zip(checks, found, strict=True)
    ]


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


async def _account(account: Account, state: StateCheck, clock: Clock) -> AsyncIterator[Finding]:
    fitting = (each for each in platforms().values() if isinstance(account, each.account))
    platform = next(fitting, None) or Platform(account=type(account))
    vault = await state.vault(account.name)
    vault = vault if platform.check_may_save else ScratchVault(vault)
    async for finding in (platform.check or _connect)(account, vault, clock):
        yield finding


async def _connect(account: Account, vault: Vault, clock: Clock) -> AsyncIterator[Finding]:
    transport = account.transport(vault, clock)
    try:
        yield Finding("ok", "login", f"connected as {(await transport.connect()).identity}")
    finally:
        await transport.close()


async def _agent(agent: Agent) -> AsyncIterator[Finding]:
    yield await agent.check() if isinstance(agent, CheckedAgent) else _function(agent)


def _function(agent: Agent) -> Finding:
    name = getattr(agent, "__name__", type(agent).__name__)
    fix = "write it as `async def agent(turn)`"
    try:
        inspect.signature(agent).bind("turn")
    except TypeError as error:
        return Finding("fault", "function", f"{name} cannot be called with a turn: {error}", fix)
    if inspect.isgeneratorfunction(agent):
        return Finding("fault", "function", f"{name} is not async", fix)
    calls = (agent, type(agent).__call__)
    if any(inspect.iscoroutinefunction(f) or inspect.isasyncgenfunction(f) for f in calls):
        return Finding("ok", "function", f"{name} loads; it was not called")
    detail = f"{name} is not async, so it works only if it returns something that is"
    return Finding("warning", "function", detail, fix)


def _safe(finding: Finding, secrets: Iterable[str]) -> Finding:
    detail, fix = (one_line(redacted(text, secrets), 500) for text in (finding.detail, finding.fix))
    return evolve(finding, detail=detail, fix=fix)
