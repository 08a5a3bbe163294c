"""What is known about a room at one point of its timeline."""

from collections.abc import Mapping
from itertools import islice

from attrs import evolve, field, frozen

from threadwise.domain.inputs.wire import Json, dict_at, text_at

TITLE_MEMBERS = 3


@frozen(kw_only=True)
class Room:
    """`members` maps joined users to their display names. It is empty if they cannot be read."""

    id: str
    name: str = ""
    members: Mapping[str, str] = field(factory=dict)

    def is_direct_for(self, user_id: str) -> bool:
        return len(self.members) == 2 and user_id in self.members

    def some_members(self) -> dict[str, str]:
        """Enough of them for `as_of`."""
        return dict(islice(self.members.items(), 3))

    def as_of(self, some_members: Mapping[str, str]) -> "Room":
        """The room for an earlier event: a direct chat if, and only if, it was one then."""
        is_telling = 2 in (len(self.members), len(some_members))
        return evolve(self, members=some_members) if is_telling else self

    def title_for(self, user_id: str) -> str:
        if self.name:
            return self.name
        others = sorted(name or user for user, name in self.members.items() if user != user_id)
        more = len(others) - TITLE_MEMBERS
        return ", ".join(others[:TITLE_MEMBERS]) + (f" and {more} more" if more > 0 else "")

    def after(self, event: Json) -> "Room":
        """The room once `event` has happened."""
        match event.get("type"), event.get("state_key"):
            case "m.room.name", "":
                return evolve(self, name=text_at(event, "content", "name"))
            case "m.room.member", str(user) if self.members:
                members = {other: name for other, name in self.members.items() if other != user}
                return evolve(self, members=members | joined_members([event]))
            case _:
                return self

    def before(self, event: Json) -> "Room":
        """The room with the members that it had until `event`."""
        if event.get("type") != "m.room.member":
            return self
        return self.after(event | {"content": dict_at(event, "unsigned", "prev_content")})


def joined_members(member_events: list[Json]) -> dict[str, str]:
    return {
        text_at(event, "state_key"): text_at(event, "content", "displayname")
        for event in member_events
        if text_at(event, "content", "membership") == "join"
    }


def membership_change(event: Json, user_id: str) -> str | None:
    """What the user became by this event. A new name or avatar repeats "join", and is no change."""
    if event.get("type") != "m.room.member" or event.get("state_key") != user_id:
        return None
    membership = text_at(event, "content", "membership")
    return (
        None
        if membership == text_at(event, "unsigned", "prev_content", "membership")
        else membership
    )
