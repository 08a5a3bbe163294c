"""The account that the `[mattermost]` table makes. Its client is imported only to connect."""

from typing import ClassVar

from attrs import frozen

from threadwise.adapters.mattermost.settings import MattermostSettings
from threadwise.domain.mattermost.posts import PostEvent
from threadwise.ports.clock import Clock
from threadwise.ports.transport import Transport, Vault


@frozen(kw_only=True)
class MattermostAccount(MattermostSettings):
    """A Mattermost bot account, with its policy."""

    platform: ClassVar[str] = "mattermost"

    def transport(self, vault: Vault, clock: Clock) -> Transport[PostEvent]:
        from threadwise.adapters.mattermost.transport import MattermostTransport

        return MattermostTransport(self, clock)
