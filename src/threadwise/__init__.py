"""A durable gateway for bots and LLM agents that answers in the right thread."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from threadwise.adapters.agents.http import HttpAgent
    from threadwise.adapters.agents.openai import OpenAIAgent
    from threadwise.adapters.email.account import EmailAccount
    from threadwise.adapters.matrix.account import MatrixAccount
    from threadwise.adapters.mattermost.account import MattermostAccount
    from threadwise.app.gateway import Gateway
    from threadwise.app.limits import Limits
    from threadwise.domain.routing import UnknownTarget
    from threadwise.domain.settings import ConfigError
    from threadwise.domain.turn import File, Notice, Turn

__all__ = [
    "ConfigError",
    "EmailAccount",
    "File",
    "Gateway",
    "HttpAgent",
    "Limits",
    "MatrixAccount",
    "MattermostAccount",
    "Notice",
    "OpenAIAgent",
    "Turn",
    "UnknownTarget",
]

# Loaded on first use, so that importing threadwise.domain loads no adapter.
_HOMES = {
    "ConfigError": "domain.settings",
    "EmailAccount": "adapters.email.account",
    "File": "domain.turn",
    "Gateway": "app.gateway",
    "HttpAgent": "adapters.agents.http",
    "Limits": "app.limits",
    "MatrixAccount": "adapters.matrix.account",
    "MattermostAccount": "adapters.mattermost.account",
    "Notice": "domain.turn",
    "OpenAIAgent": "adapters.agents.openai",
    "Turn": "domain.turn",
    "UnknownTarget": "domain.routing",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'threadwise' has no attribute {name!r}")
        return getattr(import_module(f"threadwise.{_HOMES[name]}"), name)
