"""Public names that load on first use, so that a program pays only for what it uses."""

from collections.abc import Callable
from importlib import import_module


def lazy(
    package: str, names_by_module: dict[str, list[str]]
) -> tuple[list[str], Callable[[str], object]]:
    """A module's `__all__` and `__getattr__`. Type checkers need `import Name as Name` beside it."""
    homes = {name: module for module, names in names_by_module.items() for name in names}

    def load(name: str) -> object:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(f"{package}.{homes[name]}"), name)

    return sorted(homes), load
