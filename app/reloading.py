"""Reading the configuration again while the gateway serves. All of it takes effect, or none."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import NoReturn

from threadwise.app.config.environment import stands_alone
from threadwise.app.config.file import Config, load_config
from threadwise.app.logs import log, logger
from threadwise.app.operations.stranded import left_behind
from threadwise.app.runtime.service import Service
from threadwise.app.web.listener import Listener
from threadwise.domain.inputs.settings import ConfigError, Fault, secrets_of
from threadwise.ports.agent import Agent
from threadwise.ports.store import StoreError
from threadwise.ports.transport import TransportError


class Reloader:
    """`agent` is a program's own. `secrets` is the set that logs and stored errors are cleared of."""

    def __init__(
        self,
        path: Path,
        agent: Agent | None,
        config: Config,
        service: Service,
        listener: Listener,
        secrets: set[str],
        on_change: Callable[[Config], None],
    ) -> None:
        self._path = path.absolute() if path.exists() else path  # variables may stand for it
        self._agent, self._config = agent, config
        self._service, self._listener = service, listener
        self._secrets, self._on_change = secrets, on_change
        self._is_asked = asyncio.Event()

    def ask(self) -> None:
        """However often during a reload, one more follows."""
        self._is_asked.set()

    async def run(self) -> NoReturn:
        while True:
            await self._is_asked.wait()
            self._is_asked.clear()
            try:
                await self._reload()
            except Exception as error:
                is_plain = isinstance(error, ConfigError | StoreError | TransportError)
                faults = error.faults if isinstance(error, ConfigError) else ()
                why = "; ".join(f"{key}: {problem}" for key, problem in faults) or str(error)
                trace = None if is_plain else error
                log(logging.ERROR, "not reloaded", kept="the old settings", error=why, trace=trace)
            else:
                log(logging.INFO, "reloaded", file=None if stands_alone(self._path) else self._path)
                await self.warn()

    async def warn(self) -> None:
        for name, fix in self._config.ignored_variables.items():
            logger.warning("%s sets nothing; %s", name, fix)
        for finding in await left_behind(self._config, self._path):
            logger.warning("%s; %s", finding.detail, finding.fix)

    async def _reload(self) -> None:
        try:
            new = load_config(self._path, agent=self._agent)
        except SystemExit as error:
            raise ConfigError([("agent", "its module called exit()")]) from error
        self._secrets |= secrets_of(*new.agents.values(), new.http, *new.accounts)
        self._secrets |= new.store.secrets()
        if faults := [fault async for fault in self._faults(new)]:
            raise ConfigError(faults)
        async with self._service.changing(new.agents, new.routes, new.accounts, new.limits):
            await self._listener.change_to(new.http)
        self._config = new
        self._on_change(new)

    async def _faults(self, new: Config) -> AsyncIterator[Fault]:
        old, names = self._config, [account.name for account in new.accounts]
        if (new.store.url or new.store.directory) != (old.store.url or old.store.directory):
            yield "store", "has changed, which takes a restart: queued work is in the old one"
            return
        served = {account.name for account in old.accounts}
        stored = {account.name for account in await old.store.stored_accounts()}
        gone, fresh = (served & stored) - set(names), set(names) - served - stored
        if gone and fresh:
            fix = f"stop the gateway and run `threadwise rename {min(gone)} {min(fresh)}`"
            yield min(gone), f"seems renamed; {fix}. To replace it, add and remove in two reloads"
            return
        if removed := old.agents.keys() - new.agents.keys():
            for name in sorted(removed & await old.store.awaited_agents(names)):
                yield f"agents.{name}", "has turns to answer; route nothing to it, then remove it"
        from threadwise.app.operations.check import check_all  # slow to import

        changed = [account for account in new.accounts if account not in old.accounts]
        for part in await check_all(changed, {}, new.store) if changed else ():
            for finding in part.findings:
                if finding.status == "fault":
                    yield part.name, f"{finding.detail} ({finding.fix})"
