"""The `[http]` table."""

from collections.abc import Iterator, Mapping
from typing import Any

from attrs import field, frozen

from threadwise.domain.inputs.settings import Fault, Settings, token_faults

MIN_TOKEN_CHARACTERS = 16
SEATS_HEADER = "Threadwise-Seats"
"""Of /healthz, as `account=holder, ...`: by it `check` knows a gateway of its own state."""


@frozen(kw_only=True)
class HttpServer(Settings):
    """Serves /healthz, and to whoever has `token`, /metrics, /send and the inspector."""

    token: str = field(repr=False)
    host: str = "127.0.0.1"
    port: int = 8280

    @classmethod
    def faults(cls, values: Mapping[str, Any]) -> Iterator[Fault]:
        yield from token_faults(values, "token")
        if "token" in values and len(values["token"]) < MIN_TOKEN_CHARACTERS:
            yield "token", f"needs {MIN_TOKEN_CHARACTERS} characters; try `openssl rand -hex 24`"
        if values.get("host") == "":
            yield "host", 'is empty; write "0.0.0.0" to listen on every address'
        if not 0 < values.get("port", 1) < 2**16:
            yield "port", "must be from 1 to 65535"
