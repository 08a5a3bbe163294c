"""Running every check side by side, each under a deadline."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Awaitable, Coroutine, Iterable, Sequence
from typing import Any, TypeVar

from attrs import evolve, frozen

from threadwise.adapters.agents.checks import check_http, check_openai
from threadwise.adapters.agents.http import HttpAgent
from threadwise.adapters.agents.openai import OpenAIAgent
from threadwise.adapters.clock import SystemClock
from threadwise.adapters.email import checks as email
from threadwise.adapters.email.account import EmailAccount
from threadwise.adapters.matrix import checks as matrix
from threadwise.adapters.matrix.account import MatrixAccount
from threadwise.adapters.mattermost import checks as mattermost
from threadwise.adapters.mattermost.account import MattermostAccount
from threadwise.app.config.http import HttpServer
from threadwise.app.config.registry import StoreSettings
from threadwise.app.logs import redacted
from threadwise.app.operations.check_http import check_address
from threadwise.app.operations.check_state import ScratchVault, StateCheck
from threadwise.app.runtime.threads import DaemonThreads
from threadwise.domain.inputs.settings import secrets_of
from threadwise.domain.inputs.text import one_line
from threadwise.ports.agent import Agent
from threadwise.ports.checks import Finding
from threadwise.ports.clock import Clock
from threadwise.ports.transport import Account, TransportError, Vault

DEADLINE_SECONDS = 20

T = TypeVar("T")


@frozen
class Part:
    """What was found about an account, the agent or the store. Its texts are safe to show."""

    name: str
    findings: Sequence[Finding]


def count(parts: Iterable[Part], status: str) -> int:
    return sum(finding.status == status for part in parts for finding in part.findings)


def wait_for(work: Coroutine[Any, Any, T]) -> T:
    """As `asyncio.run`, but a name look-up that hangs does not keep the program alive."""
    with asyncio.Runner() as runner:
        runner.get_loop().set_default_executor(DaemonThreads())
        return runner.run(work)


async def in_time(work: Awaitable[T]) -> T:
    async with asyncio.timeout(DEADLINE_SECONDS):
        return await work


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
    vault = await state.vault(account.name)
    match account:
        case MatrixAccount():
            findings = matrix.check(account, ScratchVault(vault))
        case MattermostAccount():
            findings = mattermost.check(account, clock)
        case EmailAccount():
            # The real vault: a refresh token that the provider replaces must reach the gateway.
            findings = email.check(account, vault, clock)
        case _:
            findings = _plug_in(account, ScratchVault(vault), clock)
    async for finding in findings:
        yield finding


async def _plug_in(account: Account, vault: Vault, clock: Clock) -> AsyncIterator[Finding]:
    transport = account.transport(vault, clock)
    try:
        yield Finding("ok", "login", f"connected as {(await transport.connect()).identity}")
    finally:
        await transport.close()


async def _agent(agent: Agent) -> AsyncIterator[Finding]:
    match agent:
        case HttpAgent():
            yield await check_http(agent.url, agent.token)
        case OpenAIAgent():
            yield await check_openai(agent.base_url, agent.api_key, agent.model)
        case _:
            yield _function(agent)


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
