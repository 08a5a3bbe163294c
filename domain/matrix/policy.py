"""The chat policy, in Matrix's kinds of id."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from attrs import evolve, frozen

from threadwise.domain.chat.policy import CHANNEL_SETTINGS, ChatPolicy
from threadwise.domain.inputs.settings import Fault, at_least

USER_ID = re.compile(r"@[^\s:*]+:[^\s*]+")
WILDCARD = re.compile(r"\*(:[^\s*]+)?")


@frozen(kw_only=True)
class MatrixPolicy(ChatPolicy):
    """Whom a Matrix bot answers, and where."""

    name: str = "matrix"
    encryption: bool = False
    key_wait_seconds: float = 300
    rate_limit_per_second: float = 0.2
    rate_limit_burst: int = 10

    def _lists(self, entries: tuple[str, ...], sender: str) -> bool:
        return super()._lists(entries, sender) or f"*:{sender.partition(':')[2]}" in entries

    @classmethod
    def faults(cls, values: Mapping[str, Any]) -> Iterator[Fault]:
        yield from super().faults(values)
        yield from at_least(0, values, "key_wait_seconds")
        yield from at_least(0, values, "rate_limit_per_second")
        yield from at_least(1, values, "rate_limit_burst")
        for key in ("allow", "allow_bots"):
            for entry in values.get(key, ()):
                if not (USER_ID.fullmatch(entry) or WILDCARD.fullmatch(entry)):
                    yield key, f'{entry!r} is not "@user:example.org", "*:example.org" or "*"'
        for key in CHANNEL_SETTINGS:
            for entry in values.get(key, ()):
                if not entry.startswith("!"):
                    yield key, f'{entry!r} is not a room id; those start with "!"'


def names_channel(policy: MatrixPolicy, room_id: str) -> bool:
    return any(room_id in getattr(policy, key) for key in CHANNEL_SETTINGS)


def inherited(policy: MatrixPolicy, old_rooms: Collection[str], new_room: str) -> MatrixPolicy:
    """The same policy, in which an upgraded room stands wherever its latest listed predecessor does."""
    listed = [room for room in old_rooms if names_channel(policy, room)]
    if not listed or names_channel(policy, new_room):
        return policy
    lists = {key: getattr(policy, key) for key in CHANNEL_SETTINGS}
    grown: dict[str, Any] = {
        key: (*rooms, new_room) for key, rooms in lists.items() if listed[0] in rooms
    }
    return evolve(policy, **grown)
