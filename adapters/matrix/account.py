"""The `[matrix]` table."""

from collections.abc import Iterator, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar

from attrs import evolve, field, frozen

from threadwise.adapters.tls import ca_file_faults
from threadwise.domain.inputs.settings import Fault, token_faults, url_faults
from threadwise.domain.matrix.policy import USER_ID, MatrixPolicy
from threadwise.ports.clock import Clock
from threadwise.ports.transport import Transport, Vault


@frozen(kw_only=True)
class MatrixAccount(MatrixPolicy):
    """A Matrix user for the bot, with its policy. Give `access_token` or `password`."""

    platform: ClassVar[str] = "matrix"

    homeserver: str
    user_id: str
    access_token: str | None = field(default=None, repr=False)
    password: str | None = field(default=None, repr=False)
    ca_file: Path | None = None
    recovery_key: str | None = field(default=None, repr=False)

    @property
    def has_single_writer(self) -> bool:
        """Of several gateways, only the one that listens may use an encrypting device."""
        return self.encryption

    @property
    def as_reader(self) -> "MatrixAccount":
        """The account for looking things up beside that writer."""
        return evolve(self, encryption=False)

    @classmethod
    def faults(cls, values: Mapping[str, Any]) -> Iterator[Fault]:
        yield from super().faults(values)
        yield from url_faults(values, "homeserver", "https", "http")
        yield from token_faults(values, "access_token")
        yield from ca_file_faults(values)
        if "user_id" in values and not USER_ID.fullmatch(values["user_id"]):
            yield "user_id", 'must be a whole user id, such as "@bot:example.org"'
        logins = [bool(values[key]) for key in ("access_token", "password") if key in values]
        if logins == [False, False]:
            yield "access_token", "is required, unless password is set"
        if logins == [True, True]:
            yield "password", "cannot be used together with access_token"
        if values.get("encryption") and not all(
            map(find_spec, ("olm", "Crypto", "base58", "unpaddedbase64"))
        ):
            yield "encryption", 'needs the "e2ee" extra: pip install ".[e2ee]"'

    def transport(self, vault: Vault, clock: Clock) -> Transport:
        from threadwise.adapters.matrix.transport import MatrixTransport

        return MatrixTransport(self, vault, clock)
