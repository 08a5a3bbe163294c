"""Every routing decision, as pure functions over frozen values. It needs only attrs.

docs/library.md shows how to use it in a bot of your own.
"""

from typing import TYPE_CHECKING

from threadwise.domain.exports import lazy

if TYPE_CHECKING:
    from threadwise.domain.chat.message import ChatMessage as ChatMessage
    from threadwise.domain.chat.policy import ChatPolicy as ChatPolicy
    from threadwise.domain.chat.rules import ChatRules as ChatRules
    from threadwise.domain.conversation.turn import RemoteFile as RemoteFile
    from threadwise.domain.defaults import admit as admit
    from threadwise.domain.defaults import session_key as session_key
    from threadwise.domain.delivery.splitting import split as split
    from threadwise.domain.email.mail import Mail as Mail
    from threadwise.domain.email.policy import EmailPolicy as EmailPolicy
    from threadwise.domain.email.standalone import MailRouting as MailRouting
    from threadwise.domain.email.standalone import route_mail as route_mail
    from threadwise.domain.inputs.settings import ConfigError as ConfigError
    from threadwise.domain.matrix.policy import MatrixPolicy as MatrixPolicy
    from threadwise.domain.matrix.standalone import MatrixRouting as MatrixRouting
    from threadwise.domain.matrix.standalone import replied_to as replied_to
    from threadwise.domain.matrix.standalone import route_matrix as route_matrix
    from threadwise.domain.mattermost.policy import MattermostPolicy as MattermostPolicy
    from threadwise.domain.mattermost.standalone import MattermostRouting as MattermostRouting
    from threadwise.domain.mattermost.standalone import route_mattermost as route_mattermost
    from threadwise.domain.routing.hooks import PolicyError as PolicyError
    from threadwise.domain.routing.questions import OpenQuestion as OpenQuestion
    from threadwise.domain.routing.questions import Ruling as Ruling
    from threadwise.domain.routing.questions import judge_answer as judge_answer
    from threadwise.domain.routing.verdict import Decision as Decision
else:
    __all__, __getattr__ = lazy(
        __name__,
        {
            "chat.message": ["ChatMessage"],
            "chat.policy": ["ChatPolicy"],
            "chat.rules": ["ChatRules"],
            "defaults": ["admit", "session_key"],
            "email.standalone": ["MailRouting", "route_mail"],
            "email.mail": ["Mail"],
            "email.policy": ["EmailPolicy"],
            "matrix.standalone": ["MatrixRouting", "replied_to", "route_matrix"],
            "matrix.policy": ["MatrixPolicy"],
            "mattermost.standalone": ["MattermostRouting", "route_mattermost"],
            "mattermost.policy": ["MattermostPolicy"],
            "routing.questions": ["OpenQuestion", "Ruling", "judge_answer"],
            "routing.hooks": ["PolicyError"],
            "conversation.turn": ["RemoteFile"],
            "inputs.settings": ["ConfigError"],
            "delivery.splitting": ["split"],
            "routing.verdict": ["Decision"],
        },
    )
