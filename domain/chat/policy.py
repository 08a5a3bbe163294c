"""The settings that decide whom a chat bot answers, and where."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal

from attrs import field, frozen

from threadwise.domain.delivery.splitting import MIN_LIMIT
from threadwise.domain.inputs.settings import AccountSettings, Fault, as_tuple, at_least

CHANNEL_SETTINGS = ("allow_channels", "free_response_channels", "ambient_channels")


@frozen(kw_only=True)
class ChatPolicy(AccountSettings):
    """What Matrix and Mattermost accounts have in common. docs/configuration.md has each key."""

    allow: tuple[str, ...] = field(converter=as_tuple)
    allow_bots: tuple[str, ...] = field(default=(), converter=as_tuple)
    allow_channels: tuple[str, ...] = field(default=(), converter=as_tuple)
    free_response_channels: tuple[str, ...] = field(default=(), converter=as_tuple)
    ambient_channels: tuple[str, ...] = field(default=(), converter=as_tuple)
    require_mention: bool = True
    auto_thread: bool = True
    follow_threads: bool = True
    channel_sessions: Literal["per_user", "shared"] = "per_user"
    context_from: Literal["allowed", "anyone"] = "allowed"
    busy_notice: bool = False
    streaming: bool = True
    max_bot_turns: int = 5
    max_message_length: int | None = None
    gather_seconds: float = 0

    def allows(self, sender: str) -> bool:
        """Whether `allow` covers the sender."""
        return self._lists(self.allow, sender)

    def allows_bot(self, sender: str) -> bool:
        """Whether `allow_bots` covers the sender."""
        return self._lists(self.allow_bots, sender)

    def covers(self, entries: tuple[str, ...], sender: str) -> bool:
        """Whether entries such as those of `allow` cover the sender."""
        return self._lists(entries, sender)

    def _lists(self, entries: tuple[str, ...], sender: str) -> bool:
        return "*" in entries or sender in entries

    @classmethod
    def faults(cls, values: Mapping[str, Any]) -> Iterator[Fault]:
        yield from super().faults(values)
        yield from at_least(1, values, "max_bot_turns")
        yield from at_least(0, values, "gather_seconds")
        yield from at_least(MIN_LIMIT, values, "max_message_length")
        for channel in values.get("ambient_channels", ()):
            if channel in values.get("free_response_channels", ()):
                yield (
                    "ambient_channels",
                    f"{channel!r} is in free_response_channels too; choose one",
                )
