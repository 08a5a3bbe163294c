"""The account that the `[matrix]` table makes. Its client is imported only to connect."""

from typing import ClassVar

from attrs import evolve, frozen

from threadwise.adapters.matrix.settings import MatrixSettings
from threadwise.domain.matrix.events import Invite, RoomEvent
from threadwise.ports.clock import Clock
from threadwise.ports.transport import Transport, Vault


@frozen(kw_only=True)
class MatrixAccount(MatrixSettings):
    """A Matrix user for the bot, with its policy. Give `access_token` or `password`."""

    platform: ClassVar[str] = "matrix"

    @property
    def has_single_writer(self) -> bool:
        """Of several gateways, only the one that listens may use an encrypting device."""
        return self.encryption

    @property
    def as_reader(self) -> "MatrixAccount":
        """The account for looking things up beside that writer."""
        return evolve(self, encryption=False)

    def transport(self, vault: Vault, clock: Clock) -> Transport[RoomEvent | Invite]:
        from threadwise.adapters.matrix.transport import MatrixTransport

        return MatrixTransport(self, vault, clock)
