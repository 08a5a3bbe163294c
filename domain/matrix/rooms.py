"""What is known about a room at one point of its timeline."""

from collections.abc import Mapping
from itertools import islice

from attrs import evolve, field, frozen

from threadwise.domain.inputs.wire import Json, dict_at, list_at, text_at

TITLE_MEMBERS = 3
FUNCTIONAL_MEMBERS = "io.element.functional_members"
"""Lists a room's bridge bots and the like, which are no party to its conversation (MSC4171)."""
_MAX_SERVICE_MEMBERS = 50


@frozen(kw_only=True)
class Room:
    """`members` maps joined users to their display names. It is empty if they cannot be read."""

    id: str
    name: str = ""
    members: Mapping[str, str] = field(factory=dict)
    service_members: frozenset[str] = frozenset()

    def is_direct_for(self, user_id: str, sender: str | None = None) -> bool:
        """For a service member that writes into the direct chat of two others, it is a channel."""
        if user_id not in self.members:
            return False
        if len(self.members) == 2 or not self.service_members:
            return len(self.members) == 2
        is_a_party = sender == user_id or sender not in self.service_members
        return is_a_party and len(self.members.keys() - self.service_members - {user_id}) == 1

    def some_members(self) -> dict[str, str]:
        """Enough of them for `as_of`."""
        parties = islice((user for user in self.members if user not in self.service_members), 3)
        services = sorted(self.service_members & self.members.keys())
        return {user: self.members[user] for user in (*parties, *services)}

    def as_of(self, some_members: Mapping[str, str]) -> "Room":
        """The room for an earlier event: a direct chat if, and only if, it was one then."""
        sizes = {len(each.keys() - self.service_members) for each in (self.members, some_members)}
        is_telling = not sizes.isdisjoint((1, 2))
        return evolve(self, members=some_members) if is_telling else self

    def title_for(self, user_id: str) -> str:
        if self.name:
            return self.name
        users = self.members.keys() - {user_id}
        others = sorted(
            self.members[user] or user for user in users - self.service_members or users
        )
        more = len(others) - TITLE_MEMBERS
        return ", ".join(others[:TITLE_MEMBERS]) + (f" and {more} more" if more > 0 else "")

    def after(self, event: Json) -> "Room":
        """The room once `event` has happened."""
        match event.get("type"), event.get("state_key"):
            case "m.room.name", "":
                return evolve(self, name=text_at(event, "content", "name"))
            case kind, "" if kind == FUNCTIONAL_MEMBERS:
                return evolve(self, service_members=service_members(dict_at(event, "content")))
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


def service_members(content: Json) -> frozenset[str]:
    listed = list_at(content, "service_members")[:_MAX_SERVICE_MEMBERS]
    return frozenset(user for user in listed if isinstance(user, str))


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
