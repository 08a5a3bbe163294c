"""Our admission and keying on any platform, for a policy of your own to wrap."""

from threadwise.domain.chat import admission as chat_admission
from threadwise.domain.chat import sessions
from threadwise.domain.chat.message import ChatMessage
from threadwise.domain.chat.policy import ChatPolicy
from threadwise.domain.email import admission as mail_admission
from threadwise.domain.email import threads
from threadwise.domain.email.mail import Mail
from threadwise.domain.email.policy import EmailPolicy
from threadwise.domain.routing.verdict import Decision

_MISMATCH = "a Mail needs an EmailPolicy, and a ChatMessage a chat's policy"


def admit(message: ChatMessage | Mail, policy: ChatPolicy | EmailPolicy) -> Decision:
    """The built-in verdict on a message, whatever `policy.admission` is."""
    if isinstance(message, Mail) and isinstance(policy, EmailPolicy):
        return mail_admission.admit(message, policy)
    if isinstance(message, ChatMessage) and isinstance(policy, ChatPolicy):
        return chat_admission.admit(message, policy)
    raise TypeError(_MISMATCH)


def session_key(message: ChatMessage | Mail, policy: ChatPolicy | EmailPolicy) -> str:
    """The built-in key of a message's conversation, whatever `policy.session_key` is."""
    if isinstance(message, Mail) and isinstance(policy, EmailPolicy):
        return threads.session_key(message, policy)
    if isinstance(message, ChatMessage) and isinstance(policy, ChatPolicy):
        return sessions.session_key(message, policy)
    raise TypeError(_MISMATCH)
