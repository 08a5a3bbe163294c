"""Changes to a room that the agent should hear of: one note of each kind, for the next turn."""

import json

from attrs import evolve

from threadwise.domain.chat.routing import notes_scope
from threadwise.domain.inputs.text import one_line
from threadwise.domain.inputs.wire import Json, dict_at, text_at
from threadwise.domain.matrix.policy import MatrixPolicy
from threadwise.domain.routing import slots
from threadwise.domain.routing.effects import Note, Routed
from threadwise.domain.routing.memory import Memory
from threadwise.domain.routing.verdict import Reason, observe

UPGRADE = "m.room.tombstone"
MAX_VALUE_CHARACTERS = 300

_NOTED = {
    "m.room.name": ("name", "name"),
    "m.room.topic": ("topic", "topic"),
    "m.room.join_rules": ("join rule", "join_rule"),
    "m.room.history_visibility": ("history visibility", "history_visibility"),
    "m.room.encryption": ("encryption", "algorithm"),
    UPGRADE: ("", ""),
}


def is_room_change(event: Json) -> bool:
    changed = dict_at(event, "content") != dict_at(event, "unsigned", "prev_content")
    return text_at(event, "type") in _NOTED and event.get("state_key") == "" and changed


def successor(event: Json) -> str | None:
    """The room that this event upgrades to."""
    room_id = text_at(event, "content", "replacement_room")
    is_upgrade = event.get("type") == UPGRADE and event.get("state_key") == ""
    return room_id if is_upgrade and room_id.startswith("!") and len(room_id) <= 255 else None


def route_room_change(event: Json, room_id: str, policy: MatrixPolicy, memory: Memory) -> Routed:
    sender, kind = text_at(event, "sender"), event["type"]
    is_allowed = policy.allows(sender)
    routed = Routed(
        id=text_at(event, "event_id"),
        sender=sender,
        channel=room_id,
        decision=observe(Reason.ROOM_CHANGE),
    )
    if kind != UPGRADE:
        what, key = _NOTED[kind]
        value = json.dumps(
            one_line(text_at(event, "content", key), MAX_VALUE_CHARACTERS), ensure_ascii=False
        )
        # What a stranger wrote is not repeated, only that they changed it.
        text = f"The room's {what} was changed{f' to {value}' if is_allowed else ''}."
        return evolve(
            routed, effects=(Note(scope=notes_scope(policy, room_id), kind=kind, text=text),)
        )
    if not (is_allowed and (new_room := successor(event))):
        return evolve(
            routed, warning=f"room {room_id} was closed; the bot follows only allowed senders"
        )
    text = "This room replaces an older one, which was upgraded."
    older = slots.PREDECESSORS.get(memory, room_id) or []
    return evolve(
        routed,
        effects=(Note(scope=notes_scope(policy, new_room), kind=kind, text=text),),
        remember=slots.PREDECESSORS.put(new_room, value=[room_id, *older][:10]),
    )
