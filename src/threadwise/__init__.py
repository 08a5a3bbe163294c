"""A durable gateway for bots and LLM agents that answers in the right thread."""

from typing import TYPE_CHECKING

from threadwise.domain.exports import lazy

if TYPE_CHECKING:
    from threadwise.adapters.agents.a2a.agent import A2aAgent as A2aAgent
    from threadwise.adapters.agents.acp.agent import AcpAgent as AcpAgent
    from threadwise.adapters.agents.ag_ui.agent import AgUiAgent as AgUiAgent
    from threadwise.adapters.agents.command import CommandAgent as CommandAgent
    from threadwise.adapters.agents.http import HttpAgent as HttpAgent
    from threadwise.adapters.agents.openai import OpenAIAgent as OpenAIAgent
    from threadwise.adapters.email.account import EmailAccount as EmailAccount
    from threadwise.adapters.email.router import MailRouter as MailRouter
    from threadwise.adapters.matrix.account import MatrixAccount as MatrixAccount
    from threadwise.adapters.matrix.router import MatrixRouter as MatrixRouter
    from threadwise.adapters.mattermost.account import MattermostAccount as MattermostAccount
    from threadwise.adapters.mattermost.router import MattermostRouter as MattermostRouter
    from threadwise.app.config.http import HttpServer as HttpServer
    from threadwise.app.config.limits import Limits as Limits
    from threadwise.app.gateway import Gateway as Gateway
    from threadwise.domain.conversation.turn import File as File
    from threadwise.domain.conversation.turn import Notice as Notice
    from threadwise.domain.conversation.turn import React as React
    from threadwise.domain.conversation.turn import Turn as Turn
    from threadwise.domain.conversation.wishes import HandOver as HandOver
    from threadwise.domain.conversation.wishes import Later as Later
    from threadwise.domain.conversation.wishes import Question as Question
    from threadwise.domain.conversation.wishes import State as State
    from threadwise.domain.inputs.settings import ConfigError as ConfigError
    from threadwise.domain.routing.agents import Route as Route
    from threadwise.domain.routing.targets import UnknownTarget as UnknownTarget
    from threadwise.ports.agent import AgentAway as AgentAway
else:
    __all__, __getattr__ = lazy(
        __name__,
        {
            "adapters.agents.a2a.agent": ["A2aAgent"],
            "adapters.agents.ag_ui.agent": ["AgUiAgent"],
            "adapters.agents.command": ["CommandAgent"],
            "adapters.agents.acp.agent": ["AcpAgent"],
            "adapters.agents.http": ["HttpAgent"],
            "adapters.agents.openai": ["OpenAIAgent"],
            "adapters.email.account": ["EmailAccount"],
            "adapters.email.router": ["MailRouter"],
            "adapters.matrix.account": ["MatrixAccount"],
            "adapters.matrix.router": ["MatrixRouter"],
            "adapters.mattermost.account": ["MattermostAccount"],
            "adapters.mattermost.router": ["MattermostRouter"],
            "app.gateway": ["Gateway"],
            "app.config.limits": ["Limits"],
            "app.config.http": ["HttpServer"],
            "domain.routing.agents": ["Route"],
            "domain.routing.targets": ["UnknownTarget"],
            "domain.inputs.settings": ["ConfigError"],
            "domain.conversation.turn": ["File", "Notice", "React", "Turn"],
            "domain.conversation.wishes": ["HandOver", "Later", "Question", "State"],
            "ports.agent": ["AgentAway"],
        },
    )
