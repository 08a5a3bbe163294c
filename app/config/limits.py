"""The bounds that an operator may change."""

from collections.abc import Iterator, Mapping
from typing import Any

from attrs import frozen

from threadwise.domain.inputs.settings import Fault, Settings, at_least


@frozen(kw_only=True)
class Limits(Settings):
    """The `[limits]` table. docs/configuration.md has each key."""

    concurrent_turns: int = 32
    agent_timeout_seconds: float = 300
    agent_attempts: int = 3
    history_length: int = 100
    inbound_file_bytes: int = 25 * 2**20
    shutdown_grace_seconds: float = 5
    record_retention_days: float = 30
    session_retention_days: float = 365
    away_wait_seconds: float = 3600
    file_bytes_in_flight: int = 64 * 2**20

    @classmethod
    def faults(cls, values: Mapping[str, Any]) -> Iterator[Fault]:
        yield from at_least(1, values, "concurrent_turns", "agent_attempts")
        # A mailbox that is read again goes back a week, and its mail is known by these records.
        yield from at_least(8, values, "record_retention_days")
        yield from at_least(1, values, "session_retention_days")
        yield from at_least(0.1, values, "agent_timeout_seconds")
        yield from at_least(
            0, values, "history_length", "inbound_file_bytes", "shutdown_grace_seconds"
        )
        yield from at_least(0, values, "away_wait_seconds", "file_bytes_in_flight")
