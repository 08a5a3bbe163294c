"""A durable gateway for bots and LLM agents that answers in the right thread."""

from typing import TYPE_CHECKING

from threadwise.domain.exports import lazy

if TYPE_CHECKING:
    from threadwise.adapters.agents.http import HttpAgent
    from threadwise.adapters.agents.openai import OpenAIAgent
    from threadwise.adapters.email.account import EmailAccount
    from threadwise.adapters.matrix.account import MatrixAccount
    from threadwise.adapters.mattermost.account import MattermostAccount
    from threadwise.app.config.http import HttpServer
    from threadwise.app.config.limits import Limits
    from threadwise.app.gateway import Gateway
    from threadwise.domain.conversation.turn import File, Notice, Turn
    from threadwise.domain.inputs.settings import ConfigError
    from threadwise.domain.routing.targets import UnknownTarget

__all__ = [
    "ConfigError",
    "EmailAccount",
    "File",
    "Gateway",
    "HttpAgent",
    "HttpServer",
    "Limits",
    "MatrixAccount",
    "MattermostAccount",
    "Notice",
    "OpenAIAgent",
    "Turn",
    "UnknownTarget",
]

if not TYPE_CHECKING:
    __getattr__ = lazy(
        __name__,
        {
            "adapters.agents.http": ["HttpAgent"],
            "adapters.agents.openai": ["OpenAIAgent"],
            "adapters.email.account": ["EmailAccount"],
            "adapters.matrix.account": ["MatrixAccount"],
            "adapters.mattermost.account": ["MattermostAccount"],
            "app.gateway": ["Gateway"],
            "app.config.limits": ["Limits"],
            "app.config.http": ["HttpServer"],
            "domain.routing.targets": ["UnknownTarget"],
            "domain.inputs.settings": ["ConfigError"],
            "domain.conversation.turn": ["File", "Notice", "Turn"],
        },
    )
