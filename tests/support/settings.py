"""Every table of the configuration file, and its keys."""

from pkgutil import resolve_name
from typing import get_type_hints

import attrs

from threadwise.app.config.file import Config
from threadwise.app.config.registry import AGENTS, PLATFORMS
from threadwise.domain.inputs.settings import Settings


def tables():
    """By the line that selects it, each table's class."""
    found = {f'kind = "{kind}"': resolve_name(target) for kind, target in AGENTS.items()}
    found |= {f"[{name}]": resolve_name(target) for name, target in PLATFORMS.items()}
    for name, hint in get_type_hints(Config).items():
        for kind in getattr(hint, "__args__", [hint]):
            if isinstance(kind, type) and issubclass(kind, Settings):
                found["[[route]]" if name == "routes" else f"[{name}]"] = kind
    return found


def keys(kind):
    return {field.name: field for field in attrs.fields(attrs.resolve_types(kind)) if field.init}
