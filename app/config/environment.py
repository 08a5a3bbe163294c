"""The tables that variables stand for, where there is no configuration file."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from threadwise.app.config.registry import PLATFORMS, plug_ins
from threadwise.app.config.tables import TableReader, unknown

DEFAULT_CONFIG = "threadwise.toml"
ONLY_VARIABLES = (
    DEFAULT_CONFIG,
    "does not exist, so only the environment was read; `threadwise init` writes one",
)

_VARIABLE = re.compile(r"THREADWISE_([A-Z0-9_]+?)__(.+)")
_ROUTE = re.compile(r"route_([0-9]{1,9})")


class Named(dict[str, dict[str, str]]):
    """A platform's accounts, by what their variables call them."""


def stands_alone(path: Path, environment: Mapping[str, str] = os.environ) -> bool:
    """A file of another name was asked for, so it is missed."""
    is_absent = path == Path(DEFAULT_CONFIG) and not os.path.lexists(path)
    return is_absent and any(map(_VARIABLE.fullmatch, environment))


def outline(reader: TableReader) -> dict[str, Any]:
    """A document that has the tables. Their keys come as they do for a file, as overrides."""
    variables = filter(None, map(_VARIABLE.fullmatch, reader.environment))
    names = sorted({variable[1].lower() for variable in variables})
    numbers = sorted((route[1] for route in map(_ROUTE.fullmatch, names) if route), key=int)
    return {
        "agents": {n.removeprefix("agents_"): {} for n in names if n.startswith("agents_")},
        "route": [reader.overrides(f"route_{number}") for number in numbers],
        **_accounts(reader, names),
    }


def _accounts(reader: TableReader, names: list[str]) -> dict[str, Named]:
    platforms = {name.lower().replace("-", "_"): name for name in plug_ins() | PLATFORMS}
    tables: dict[str, Named] = {}
    for name in names:
        variable = f"THREADWISE_{name.upper()}__PLATFORM"
        written = reader.take(variable)
        if platform := platforms.get((written or name).lower().replace("-", "_")):
            tables.setdefault(platform, Named())[name] = {"name": name} if written else {}
        elif written is not None:
            reader.overrides(name)  # or each of its variables would be called misspelt too
            reader.faults.append((variable, unknown("platform", written, platforms.values())))
    return tables
