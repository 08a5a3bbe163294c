"""The configuration file. Nothing connects until all of it is right."""

import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

from attrs import evolve, frozen

from threadwise.app.config.agents import no_default, read_agents, read_routes
from threadwise.app.config.environment import ONLY_VARIABLES, Named, outline, stands_alone
from threadwise.app.config.http import HttpServer
from threadwise.app.config.limits import Limits
from threadwise.app.config.registry import PLATFORMS, StoreSettings, account_class, plug_ins
from threadwise.app.config.review import review_faults
from threadwise.app.config.tables import TableReader, read_toml, unknown
from threadwise.app.config.variables import ignored_variables
from threadwise.domain.inputs.settings import ConfigError, Fault
from threadwise.domain.routing.agents import Route, needs_default, routing_faults
from threadwise.domain.routing.effects import DEFAULT_AGENT
from threadwise.ports.agent import Agent
from threadwise.ports.transport import Account

MAX_FILE_BYTES = 2**20
_SINGLE_TABLES = ("agent", "store", "limits", "http")
_TABLES = (*_SINGLE_TABLES, "agents", "route")
NO_ACCOUNTS = ("accounts", "there are none; add " + " or ".join(f"[{name}]" for name in PLATFORMS))


@frozen(kw_only=True)
class OperatorConfig:
    accounts: list[Account]
    store: StoreSettings
    limits: Limits

    def account(self, name: str) -> Account:
        return next(account for account in self.accounts if account.name == name)


@frozen(kw_only=True)
class Config(OperatorConfig):
    agents: Mapping[str, Agent]
    routes: Sequence[Route]
    http: HttpServer | None
    ignored_variables: Mapping[str, str]
    """Those that look like overrides and set nothing, each with its fix."""

    @property
    def agent(self) -> Agent | None:
        return self.agents.get(DEFAULT_AGENT)


def load_config(
    path: Path,
    *,
    agent: Agent | None = None,
    needs_agent: bool = True,
    needs_accounts: bool = True,
    environment: Mapping[str, str] = os.environ,
) -> Config:
    document, reader = _open(path, environment)
    agents, routes = read_agents(reader, document, default=agent), read_routes(reader, document)
    store, limits = _store_and_limits(reader, document, path)
    table = reader.single_table(document, "http")
    http = reader.read(HttpServer, table, "http") if table or "http" in document else None
    accounts = _accounts(reader, document, connects=lambda _: True)
    if agents and not needs_accounts and reader.faults == [NO_ACCOUNTS]:
        reader.faults.clear()
    names = [account.name for account in accounts if account]
    if needs_agent and DEFAULT_AGENT not in agents and needs_default(routes, names):
        reader.faults.append(no_default(are_others=bool(agents)))
    if not reader.faults:
        known = sorted(agents if needs_agent else {*agents, DEFAULT_AGENT})
        reader.faults += routing_faults(routes, known, names)
        reader.faults += review_faults(accounts)
    ignored = ignored_variables(reader.variables, environment)
    if reader.faults or not (store and limits):
        # No fault by itself, but a misspelt variable may be why a key is missing.
        hints = [(name, f"sets nothing; {fix}") for name, fix in ignored.items()]
        raise _unusable(path, reader, hints)
    return Config(
        agents=cast(Mapping[str, Agent], agents),
        routes=routes,
        accounts=accounts,
        store=store,
        limits=limits,
        http=http,
        ignored_variables=ignored,
    )


def load_operator_config(path: Path, *, connecting_to: str | None = None) -> OperatorConfig:
    """For commands on the state. They need no agent, and the secrets of one account at most."""
    document, reader = _open(path, os.environ)
    store, limits = _store_and_limits(reader, document, path)
    accounts = _accounts(reader, document, connects=lambda name: name == connecting_to)
    if reader.faults or not (store and limits):
        raise _unusable(path, reader)
    return OperatorConfig(accounts=accounts, store=store, limits=limits)


def load_agents(path: Path) -> tuple[Mapping[str, Agent], Limits]:
    """For commands that use no account."""
    document, reader = _open(path, os.environ)
    agents = read_agents(reader, document)
    limits = reader.read(Limits, reader.single_table(document, "limits"), "limits")
    if not agents:
        reader.faults.append(no_default(are_others=False))
    if reader.faults or not limits:
        raise _unusable(path, reader)
    return cast(Mapping[str, Agent], agents), limits


def load_limits(path: Path) -> Limits:
    """For a command that is given its agent, and uses no account."""
    document, reader = _open(path, os.environ)
    limits = reader.read(Limits, reader.single_table(document, "limits"), "limits")
    if reader.faults or not limits:
        raise _unusable(path, reader)
    return limits


def load_accounts(path: Path) -> list[Account]:
    """For commands that connect to nothing: no secret has to be set."""
    document, reader = _open(path, os.environ)
    accounts = _accounts(reader, document, connects=lambda _: False)
    if reader.faults:
        raise _unusable(path, reader)
    return accounts


def _open(path: Path, environment: Mapping[str, str]) -> tuple[dict[str, Any], TableReader]:
    if stands_alone(path, environment):
        reader = TableReader(path.absolute().parent, environment)
        return outline(reader), reader
    document = _parse(path)
    valid = [*_TABLES, *_platforms(document)]
    faults = [(name, unknown("table", name, valid)) for name in document if name not in valid]
    return document, TableReader(path.absolute().parent, environment, faults)


def _unusable(path: Path, reader: TableReader, hints: Sequence[Fault] = ()) -> ConfigError:
    note = [ONLY_VARIABLES] if stands_alone(path, reader.environment) else []
    return ConfigError([*reader.faults, *hints, *note])


def _store_and_limits(
    reader: TableReader, document: dict[str, Any], path: Path
) -> tuple[StoreSettings | None, Limits | None]:
    store = reader.read(StoreSettings, reader.single_table(document, "store"), "store")
    if store and not store.directory:
        store = evolve(store, directory=reader.directory / f"{path.stem}-state")
    return store, reader.read(Limits, reader.single_table(document, "limits"), "limits")


def _parse(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) <= MAX_FILE_BYTES:
            return read_toml(data.decode("utf-8-sig"))
        problem = "is larger than 1 MiB"
    except FileNotFoundError as error:
        problem = f"cannot be read: {error.strerror}; `threadwise init` writes one"
    except OSError as error:
        problem = f"cannot be read: {error.strerror}"
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        problem = f"line {line} is not UTF-8; save the file in that encoding"
    except ValueError as error:
        problem = f"is not valid TOML: {error}"
    raise ConfigError([(str(path), problem)])


def _platforms(document: dict[str, Any]) -> dict[str, str]:
    """Other packages' are looked for only if the file has a table that is not ours."""
    if document.keys() <= {*_TABLES, *PLATFORMS}:
        return PLATFORMS
    return plug_ins() | PLATFORMS


def _placed(platform: str, tables: Any) -> list[tuple[str, Any]]:
    """Each table, after what its faults call it."""
    if isinstance(tables, Named):
        return list(tables.items())
    if isinstance(tables, list):
        return [(f"{platform}[{n}]", table) for n, table in enumerate(tables, start=1)]
    return [(platform, tables)]


def _accounts(
    reader: TableReader, document: dict[str, Any], connects: Callable[[str], bool]
) -> list[Account]:
    accounts = []
    names: Counter[str] = Counter()
    platforms = _platforms(document)
    for platform in filter(platforms.__contains__, document):
        tables = _placed(platform, document[platform])
        for where, table in tables:
            if not isinstance(table, dict):
                reader.faults.append((where, f"must be a table, written [{platform}]"))
                continue
            table |= reader.overrides(
                *[platform] * (len(tables) == 1), str(table.get("name", platform))
            )
            name = str(table.get("name", platform))
            names[name] += 1
            if names[name] > 1:
                reader.faults.append(
                    (f"{where}.name", f"{name!r} is taken; give each account its own")
                )
            kind = account_class(platforms[platform])
            accounts.append(reader.read(kind, table, where, with_secrets=connects(name)))
    if not names:
        reader.faults.append(NO_ACCOUNTS)
    return cast(list[Account], accounts)
