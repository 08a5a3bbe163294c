"""The `[mattermost]` table."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from attrs import field, frozen

from threadwise.adapters.tls import ca_file_faults
from threadwise.domain.inputs.settings import Fault, at_least, token_faults, url_faults
from threadwise.domain.mattermost.policy import MattermostPolicy


@frozen(kw_only=True)
class MattermostSettings(MattermostPolicy):
    url: str
    token: str = field(repr=False)
    ca_file: Path | None = None
    ping_seconds: float = 30

    @classmethod
    def faults(cls, values: Mapping[str, Any]) -> Iterator[Fault]:
        yield from super().faults(values)
        yield from url_faults(values, "url", "https", "http")
        yield from token_faults(values, "token")
        yield from ca_file_faults(values)
        yield from at_least(0.1, values, "ping_seconds")
        if values.get("token") == "":
            yield "token", "is empty"
