"""The `[matrix]` table."""

from collections.abc import Iterator, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from attrs import field, frozen

from threadwise.adapters.tls import ca_file_faults
from threadwise.domain.inputs.settings import Fault, token_faults, url_faults
from threadwise.domain.matrix.policy import USER_ID, MatrixPolicy


@frozen(kw_only=True)
class MatrixSettings(MatrixPolicy):
    homeserver: str
    user_id: str
    access_token: str | None = field(default=None, repr=False)
    password: str | None = field(default=None, repr=False)
    ca_file: Path | None = None
    recovery_key: str | None = field(default=None, repr=False)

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
