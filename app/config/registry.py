"""The adapters that configuration and commands can reach. Only the gateway imports others."""

import logging
from collections.abc import Callable
from functools import cache
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from attrs import frozen

from threadwise.adapters.clock import SystemClock
from threadwise.adapters.store.settings import StoreSettings
from threadwise.app.logs import log
from threadwise.domain.inputs.settings import Settings

if TYPE_CHECKING:
    from threadwise.ports.platform import Platform

__all__ = ["StoreSettings", "SystemClock"]

# Named rather than imported: a bot pays only for the platforms that it uses.
PLATFORMS = {
    "matrix": "threadwise.adapters.matrix.account:MatrixAccount",
    "mattermost": "threadwise.adapters.mattermost.account:MattermostAccount",
    "email": "threadwise.adapters.email.account:EmailAccount",
}
AGENTS = {
    "a2a": "threadwise.adapters.agents.a2a.agent:A2aAgent",
    "ag-ui": "threadwise.adapters.agents.ag_ui.agent:AgUiAgent",
    "command": "threadwise.adapters.agents.command:CommandAgent",
    "acp": "threadwise.adapters.agents.acp.agent:AcpAgent",
    "http": "threadwise.adapters.agents.http:HttpAgent",
    "openai": "threadwise.adapters.agents.openai:OpenAIAgent",
    "python": "threadwise.app.config.registry:PythonAgent",
}


@frozen(kw_only=True)
class PythonAgent(Settings):
    target: Callable[..., Any]


def plug_ins() -> dict[str, str]:
    """What other packages name: a `Platform`, or only an account class. None replaces ours."""
    from importlib.metadata import entry_points  # slow to import

    points = entry_points(group="threadwise.platforms")
    return {point.name: point.value for point in points if point.name not in PLATFORMS}


def account_class(target: str) -> Any:
    named = resolve_name(target)
    return named if isinstance(named, type) else named.account


@cache
def platforms() -> dict[str, "Platform"]:
    """By table, in the order in which they are offered an input: mail takes any, so it is last."""
    from threadwise.ports.platform import Platform

    found: dict[str, Platform] = {}
    for name, target in plug_ins().items():
        try:
            named = resolve_name(target)
        except Exception as error:  # one broken package must not stop the commands for the rest
            log(logging.WARNING, "cannot load a platform", platform=name, error=repr(error))
        else:
            found |= {name: named} if isinstance(named, Platform) else {}
    return found | {
        name: resolve_name(f"threadwise.adapters.{name}.platform:PLATFORM") for name in PLATFORMS
    }
