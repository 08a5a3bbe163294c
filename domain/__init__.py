"""Every routing decision, as pure functions over frozen values. It needs only attrs.

docs/library.md shows how to use it in a bot of your own.
"""

from typing import TYPE_CHECKING

from threadwise.domain.exports import lazy

if TYPE_CHECKING:
    from threadwise.domain.chat.message import ChatMessage
    from threadwise.domain.chat.policy import ChatPolicy
    from threadwise.domain.chat.rules import ChatRules
    from threadwise.domain.conversation.turn import RemoteFile
    from threadwise.domain.defaults import admit, session_key
    from threadwise.domain.delivery.splitting import split
    from threadwise.domain.email.mail import Mail
    from threadwise.domain.email.policy import EmailPolicy
    from threadwise.domain.email.standalone import MailRouting, route_mail
    from threadwise.domain.inputs.settings import ConfigError
    from threadwise.domain.matrix.events import replied_to
    from threadwise.domain.matrix.policy import MatrixPolicy
    from threadwise.domain.matrix.standalone import MatrixRouting, route_matrix
    from threadwise.domain.mattermost.policy import MattermostPolicy
    from threadwise.domain.mattermost.standalone import MattermostRouting, route_mattermost
    from threadwise.domain.routing.hooks import PolicyError
    from threadwise.domain.routing.verdict import Decision

__all__ = [
    "ChatMessage",
    "ChatPolicy",
    "ChatRules",
    "ConfigError",
    "Decision",
    "EmailPolicy",
    "Mail",
    "MailRouting",
    "MatrixPolicy",
    "MatrixRouting",
    "MattermostPolicy",
    "MattermostRouting",
    "PolicyError",
    "RemoteFile",
    "admit",
    "replied_to",
    "route_mail",
    "route_matrix",
    "route_mattermost",
    "session_key",
    "split",
]

if not TYPE_CHECKING:
    __getattr__ = lazy(
        __name__,
        {
            "chat.message": ["ChatMessage"],
            "chat.policy": ["ChatPolicy"],
            "chat.rules": ["ChatRules"],
            "defaults": ["admit", "session_key"],
            "email.standalone": ["MailRouting", "route_mail"],
            "email.mail": ["Mail"],
            "email.policy": ["EmailPolicy"],
            "matrix.standalone": ["MatrixRouting", "route_matrix"],
            "matrix.policy": ["MatrixPolicy"],
            "mattermost.standalone": ["MattermostRouting", "route_mattermost"],
            "mattermost.policy": ["MattermostPolicy"],
            "matrix.events": ["replied_to"],
            "routing.hooks": ["PolicyError"],
            "conversation.turn": ["RemoteFile"],
            "inputs.settings": ["ConfigError"],
            "delivery.splitting": ["split"],
            "routing.verdict": ["Decision"],
        },
    )
