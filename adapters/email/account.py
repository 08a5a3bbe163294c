"""The account that the `[email]` table makes. Its client is imported only to connect."""

from typing import ClassVar

from attrs import frozen

from threadwise.adapters.email.settings import EmailSettings
from threadwise.domain.email.mail import Mail
from threadwise.domain.email.rules import EmailRules
from threadwise.ports.clock import Clock
from threadwise.ports.transport import Rules, Transport, Vault


@frozen(kw_only=True)
class EmailAccount(EmailSettings):
    """A mailbox for the bot, with its policy. Give `password`, or the `oauth_` keys."""

    platform: ClassVar[str] = "email"

    @property
    def offline_rules(self) -> Rules:
        """A send's target is resolved without asking the server."""
        return EmailRules(self)

    def transport(self, vault: Vault, clock: Clock) -> Transport[Mail]:
        from threadwise.adapters.email.transport import EmailTransport

        return EmailTransport(self, vault, clock)
