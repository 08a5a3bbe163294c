"""Reading Element's JSON export of a room."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from attrs import evolve

from threadwise.domain.chat.message import ChatMessage
from threadwise.domain.inputs.wire import Json, dict_at, seconds_at, text_at
from threadwise.domain.matrix.events import RoomEvent, is_routed, read_message, replied_to
from threadwise.domain.matrix.policy import MatrixPolicy
from threadwise.domain.matrix.rooms import Room, joined_members
from threadwise.domain.matrix.rules import MatrixRules
from threadwise.ports.reader import Reader


class ExportReader(Reader):
    reads, suffix = "an Element export", ".json"

    def read(self, path: Path, document: Any) -> Iterator[Json] | None:
        if not isinstance(dict_at(document).get("messages"), list):
            return None
        # A bot without a name cannot be mentioned, so then every message counts as meant for it.
        policy = self.policy(MatrixPolicy(allow="*", require_mention=bool(self.bot)))
        bot = self.bot or getattr(policy, "user_id", "@-:-")
        return self.route_chat(path, MatrixRules(policy, bot), _events(document, bot))


def _events(export: Json, bot: str) -> Iterator[tuple[RoomEvent, ChatMessage, float]]:
    events = [dict_at(event) for event in export["messages"]]
    by_id = {text_at(event, "event_id"): event for event in events}
    room = Room(id=text_at(next(iter(events), None), "room_id"), name=text_at(export, "room_name"))
    # Only an export from the room's first day says who its members are.
    if any(event.get("type") == "m.room.create" for event in events):
        room = evolve(room, members=dict(list(joined_members(events).items())[:1]))
    for event in events:
        room = room.after(event)
        if is_routed(event) and "state_key" not in event:
            parent = by_id.get(replied_to(event) or "")
            message = read_message(event, room, bot, parent)
            yield RoomEvent(event, room, parent), message, seconds_at(event, "origin_server_ts")
