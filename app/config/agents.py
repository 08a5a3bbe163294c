"""The tables `[agent]`, `[agents.NAME]` and `[[route]]`."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any, cast

from threadwise.app.config.registry import AGENTS, PythonAgent
from threadwise.app.config.tables import TableReader
from threadwise.domain.inputs.settings import Fault
from threadwise.domain.routing.agents import Route
from threadwise.domain.routing.effects import DEFAULT_AGENT
from threadwise.ports.agent import Agent

_NO_KIND = f"must be one of {', '.join(map(repr, AGENTS))}"


def read_agents(
    reader: TableReader, document: Mapping[str, Any], *, default: Agent | None = None
) -> dict[str, Agent | None]:
    """By name. One that has a fault is None. `default` takes the place of `[agent]`."""
    agents: dict[str, Agent | None] = {}
    if default or (table := reader.single_table(document, "agent")):
        agents[DEFAULT_AGENT] = default or _agent(reader, table, "agent")
    tables = document.get("agents", {})
    if not (isinstance(tables, dict) and all(isinstance(t, dict) for t in tables.values())):
        reader.faults.append(("agents", "must be tables with names, written [agents.NAME]"))
        return agents
    for name, table in tables.items():
        if name == DEFAULT_AGENT:
            reader.faults.append((f"agents.{name}", "is the name of [agent]; write that"))
        table |= reader.overrides(f"agents_{name}")
        agents[name] = _agent(reader, table, f"agents.{name}")
    return agents


def read_routes(reader: TableReader, document: Mapping[str, Any]) -> list[Route]:
    tables = document.get("route", [])
    if not (isinstance(tables, list) and all(isinstance(table, dict) for table in tables)):
        reader.faults.append(("route", "must be a list of tables, each written [[route]]"))
        return []
    routes = (reader.read(Route, table, f"route[{n}]") for n, table in enumerate(tables, start=1))
    return list(filter(None, routes))


def no_default(*, are_others: bool) -> Fault:
    if are_others:
        return "agent", "is missing; add it, or a last [[route]] that has only an agent"
    return "agent.kind", _NO_KIND


def _agent(reader: TableReader, table: dict[str, Any], where: str) -> Agent | None:
    kind = table.pop("kind", None)
    if not isinstance(kind, str) or kind not in AGENTS:
        reader.faults.append((f"{where}.kind", _NO_KIND))
        return None
    settings = reader.read(resolve_name(AGENTS[kind]), table, where)
    return settings.target if isinstance(settings, PythonAgent) else cast(Agent | None, settings)
