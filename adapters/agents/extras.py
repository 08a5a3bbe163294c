"""The SDKs that only some kinds of agent need."""

from collections.abc import Iterator
from importlib.util import find_spec

from threadwise.domain.inputs.settings import Fault


def missing_extra(module: str, extra: str) -> Iterator[Fault]:
    """It looks for the SDK's top-level `module` without loading it."""
    if find_spec(module) is None:
        yield "kind", f'needs the "{extra}" extra: pip install ".[{extra}]"'
