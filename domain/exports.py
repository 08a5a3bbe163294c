"""Public names that load on first use, so that a program pays only for what it uses."""

from collections.abc import Callable
from importlib import import_module


def lazy(package: str, names_by_module: dict[str, list[str]]) -> Callable[[str], object]:
    """A module's `__getattr__`."""
    homes = {name: module for module, names in names_by_module.items() for name in names}

    def load(name: str) -> object:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(f"{package}.{homes[name]}"), name)

    return load
