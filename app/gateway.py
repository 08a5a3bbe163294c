"""The composition root, and the one object that a bot's author meets."""

import asyncio
import signal
from collections import Counter
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from datetime import datetime
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Self

from threadwise.adapters.clock import SystemClock
from threadwise.adapters.store.migrate import refuse_to_leave_behind
from threadwise.adapters.store.settings import StoreSettings
from threadwise.adapters.store.sql import SqlStore
from threadwise.app import logs
from threadwise.app.config.file import Config, load_config
from threadwise.app.config.http import HttpServer
from threadwise.app.config.limits import Limits
from threadwise.app.config.review import review_faults
from threadwise.app.reloading import Reloader
from threadwise.app.runtime import sending
from threadwise.app.runtime.service import Service
from threadwise.app.runtime.threads import DaemonThreads
from threadwise.app.web.listener import Listener
from threadwise.domain.conversation.turn import File
from threadwise.domain.inputs.settings import ConfigError, secrets_of
from threadwise.domain.routing.agents import Route, needs_default, routing_faults
from threadwise.domain.routing.effects import DEFAULT_AGENT
from threadwise.domain.routing.targets import Target
from threadwise.ports.agent import Agent
from threadwise.ports.clock import Clock
from threadwise.ports.store import KeepsTimers, Store
from threadwise.ports.transport import Account


class Gateway:
    """Connects agents to accounts. `store` is a directory, a postgresql:// URL or a `Store`.

    The first of `routes` that a message matches names one of `agents`. The rest are for `agent`.
    """

    def __init__(
        self,
        *,
        agent: Agent | None = None,
        accounts: Iterable[Account],
        store: str | PathLike[str] | Store = "threadwise-state",
        limits: Limits | None = None,
        http: HttpServer | None = None,
        clock: Clock | None = None,
        agents: Mapping[str, Agent] | None = None,
        routes: Iterable[Route] = (),
    ) -> None:
        accounts, routes = list(accounts), list(routes)
        agents = {**(agents or {}), **({} if agent is None else {DEFAULT_AGENT: agent})}
        _check_names(accounts, agents, routes)
        keeps_drafts = isinstance(store, str | PathLike | KeepsTimers)
        if faults := list(review_faults(accounts, keeps_drafts=keeps_drafts)):
            raise ConfigError(faults)
        limits = limits or Limits()
        clock = clock or SystemClock()
        self._secrets = secrets_of(*agents.values(), http, *accounts)
        self._lifespans: list[AbstractAsyncContextManager[None]] = []
        if isinstance(store, str | PathLike):
            settings = StoreSettings.at(store)
            self._secrets |= settings.secrets()
            database = self._database = settings.database(clock)
            store = self._store = SqlStore(database, history_length=limits.history_length)
        elif http:
            raise ConfigError([("http", "needs `store` to be a directory or a PostgreSQL URL")])
        self._service = Service(agents, routes, accounts, store, clock, limits, self._secrets)

        def serving_http(http: HttpServer) -> AbstractAsyncContextManager[None]:
            from threadwise.app.web.server import serving

            open_records = partial(settings.open_records, role="pages")
            return serving(http, self._service, open_records, lambda: database.outage, clock)

        self._listener = Listener(http, serving_http)
        self._reloader: Reloader | None = None
        self._served = False

    @classmethod
    def from_config(cls, path: str | PathLike[str], *, agent: Agent | None = None) -> Self:
        """Read a TOML file, or raise ConfigError. `agent` takes the place of its `[agent]` table."""
        config = load_config(Path(path), agent=agent)
        gateway = cls(
            agents=config.agents,
            routes=config.routes,
            accounts=config.accounts,
            store=config.store.url or config.store.directory or "",
            limits=config.limits,
            http=config.http,
        )
        reloader = gateway._reloader = Reloader(
            Path(path),
            agent,
            config,
            gateway._service,
            gateway._listener,
            gateway._secrets,
            on_change=gateway._follow,
        )
        gateway._lifespans.append(gateway._leaving_nothing(config.store, reloader))
        return gateway

    def run(self, *, json_logs: bool = False, log_level: str | None = None) -> None:
        """Serve until SIGINT or SIGTERM, logging to standard error. SIGHUP reloads its file."""
        logs.configure(as_json=json_logs, level=log_level, secrets=self._secrets)
        asyncio.run(self._serve_as_program())

    async def serve(self) -> None:
        """Serve in the running event loop, until `stop` or cancellation. A gateway serves once."""
        if self._served:
            raise RuntimeError("this gateway has been started before; build another")
        self._served = True
        reloading = [self._reloader.run] if self._reloader else []
        await self._service.run(*self._lifespans, self._listener, beside=reloading)

    async def ready(self) -> None:
        """Wait until every account is listening and its starting position is stored.

        If that cannot happen, it raises: what ended `serve`, or AccountRefused for one account.
        """
        await self._service.ready()

    def stop(self) -> None:
        """Make `serve` return. Running turns get a grace period; the next start resumes the rest."""
        self._service.stop()

    async def send(
        self,
        text: str = "",
        *,
        files: Iterable[File] = (),
        account: str | None = None,
        to: str | None = None,
        thread: str | None = None,
        reply_to: str | None = None,
        session: str | None = None,
        subject: str | None = None,
        key: str | None = None,
        at: datetime | None = None,
    ) -> str:
        """Queue a message that answers nothing, or raise UnknownTarget. It is stored on return.

        Returns an id for `threadwise why`. Sending again with the same `key` does nothing.
        With `at`, it leaves at that time. docs/sending.md explains the targets.
        """
        target = Target(to=to, thread=thread, reply_to=reply_to, session=session, subject=subject)
        names = list(self._service.connections)
        send = sending.checked(text, files, target, account=account, among=names, key=key, at=at)
        return await self._service.send(send)

    @asynccontextmanager
    async def _leaving_nothing(self, store: StoreSettings, file: Reloader) -> AsyncIterator[None]:
        if store.url:
            await refuse_to_leave_behind(store.directory, self._database)
        await file.warn()
        yield

    def _follow(self, config: Config) -> None:
        self._store.history_length = config.limits.history_length

    def _reload(self) -> None:
        if self._reloader:
            self._reloader.ask()
        else:
            logs.logger.warning("nothing to reload: this gateway was not built from a file")

    async def _serve_as_program(self) -> None:
        async def announce() -> None:
            with suppress(Exception):  # `serve` raises or logs it
                await self.ready()
                print("threadwise ready", flush=True)

        def on_signal(number: int) -> None:
            self.stop()
            signal.signal(number, signal.SIG_DFL)  # a second one ends the process at once

        loop = asyncio.get_running_loop()
        loop.set_default_executor(DaemonThreads())
        for number in (signal.SIGINT, signal.SIGTERM):
            with suppress(NotImplementedError, RuntimeError):  # on Windows, or off the main thread
                loop.add_signal_handler(number, on_signal, number)
        # A program's own handler stays.
        if hasattr(signal, "SIGHUP") and not callable(signal.getsignal(signal.SIGHUP)):
            with suppress(RuntimeError):
                loop.add_signal_handler(signal.SIGHUP, self._reload)
        announcement = asyncio.create_task(announce())
        try:
            await self.serve()
        finally:
            announcement.cancel()


def _check_names(accounts: list[Account], agents: Mapping[str, Agent], routes: list[Route]) -> None:
    if not accounts:
        raise ConfigError([("accounts", "there are none")])
    for name, count in Counter(account.name for account in accounts).items():
        if count > 1:
            raise ConfigError([("accounts", f"{count} are named {name!r}; give each its own name")])
    names = [account.name for account in accounts]
    if faults := list(routing_faults(routes, agents, names)):
        raise ConfigError(faults)
    if DEFAULT_AGENT not in agents and needs_default(routes, names):
        raise ConfigError([("agent", "is missing, and a message could match no route")])
