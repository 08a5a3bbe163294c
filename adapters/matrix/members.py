"""A room's joined members with their display names, from what a bot's client library has."""

from collections.abc import Iterable, Mapping
from typing import Any

from threadwise.domain.inputs.wire import text_at


def is_nio_room(room: object) -> bool:
    return hasattr(room, "users") and hasattr(room, "joined_count")


def members_of(room: Any, bot: str, sender: str) -> dict[str, str]:
    if is_nio_room(room):
        return _of_nio_room(room, bot, sender)
    if isinstance(room, str | bytes) or not isinstance(room, Iterable):
        kind = type(room).__name__
        raise TypeError(f"room must be nio's room, or the joined members, not {kind}")
    members = _joined(room) if isinstance(room, Mapping) else dict.fromkeys(room, "")
    if bot not in members:
        raise ValueError(f"the members lack {bot}; without all of them a direct chat is not known")
    return members


def _of_nio_room(room: Any, bot: str, sender: str) -> dict[str, str]:
    known = _joined(room.users)
    if len(known) > 2 or room.joined_count <= len(known):
        return known
    # Members are loaded lazily, and the few that are known must not pass for a direct chat.
    return {
        user: known.get(user, "") for user in ([bot, sender] if room.joined_count == 2 else [bot])
    }


def _joined(profiles: Mapping[str, Any]) -> dict[str, str]:
    return {user: _name(profile) for user, profile in profiles.items() if _has_joined(profile)}


def _has_joined(profile: object) -> bool:
    """The first is nio's word, and the second mautrix's."""
    is_invited = getattr(profile, "invited", False)
    return not is_invited and str(getattr(profile, "membership", "join")) == "join"


def _name(profile: object) -> str:
    if isinstance(profile, str):
        return profile
    name = getattr(profile, "display_name", None) or getattr(profile, "displayname", None)
    return name or text_at(profile, "display_name")
