"""The Matrix rules for a bot of your own, with their memory and the time looked after."""

import time
from collections.abc import Callable, MutableMapping
from typing import Any, Self

from attrs import asdict, field, frozen

from threadwise.adapters.matrix.content import formatting
from threadwise.adapters.matrix.members import is_nio_room, members_of
from threadwise.adapters.router_memory import RouterMemory
from threadwise.domain.inputs.wire import Json, text_at
from threadwise.domain.matrix.events import reacted_to, related, replied_to
from threadwise.domain.matrix.policy import MatrixPolicy
from threadwise.domain.matrix.standalone import MatrixRouting, as_json, check_user_id, route_matrix
from threadwise.domain.routing.memory import Memory, Slot
from threadwise.domain.routing.standalone import check_policy

_SEEN = Slot[Json]("seen", ("room", "event"), ("sender", "thread"), whose=("sender",))
"""What a reply needs of the event that it names, which the gateway asks the server for."""


@frozen(kw_only=True)
class RoutedEvent(MatrixRouting):
    """A `MatrixRouting` whose `remember` is already written."""

    _memory: RouterMemory = field(repr=False, eq=False)

    def content(self, text: str) -> Json:
        """A message of Markdown for the response: in the right thread, and pinging nobody."""
        return super().content(text) | formatting(text)

    def after_send(self, event_id: str, memory: Memory | None = None) -> Self:
        """The routing for the response's next message. It needs no `memory` but the router's."""
        following = super().after_send(event_id, self._memory)
        self._memory.write(following.remember)
        return following


class MatrixRouter:
    """Decides about the events of the account `bot`, and keeps what it must remember in `memory`."""

    def __init__(
        self,
        policy: MatrixPolicy,
        memory: MutableMapping[str, Any],
        *,
        bot: str,
        clock: Callable[[], float] = time.time,
    ) -> None:
        check_policy(policy, MatrixPolicy)
        check_user_id(bot)
        self._policy = policy
        self._memory = RouterMemory(memory)
        self._bot = bot
        self._clock = clock

    def route(
        self, event: object, room: Any, *, room_id: str = "", parent: object = None
    ) -> RoutedEvent:
        """Decide about an event, decrypted: nio's, mautrix's or a dict. Pass the bot's own too.

        `room` is nio's room, or the joined members: their ids, or what mautrix's
        `get_joined_members` gives. `room_id` is needed if neither that nor the event has it.
        `parent` is the event replied to, in case it is older than the memory.
        """
        # nio's own word comes first: in what it has decrypted, the sender wrote the room's id.
        room_id = room_id or getattr(room if is_nio_room(room) else event, "room_id", "")
        event = as_json(event)
        if missing := [key for key in ("event_id", "sender") if not text_at(event, key)]:
            raise TypeError(f"this is no event of a room: it has no {' or '.join(missing)}")
        members = members_of(room, self._bot, event["sender"])
        if not (room_id := room_id or text_at(event, "room_id")):
            raise TypeError("the event does not name its room, so room_id is needed")
        routing = route_matrix(
            event,
            self._policy,
            self._memory,
            bot=self._bot,
            room_id=room_id,
            members=members,
            parent=self._recall_parent(event, room_id) if parent is None else parent,
            now=self._clock(),
        )
        self._memory.write(routing.remember | self._note(event, room_id))
        values = {name.lstrip("_"): value for name, value in asdict(routing, recurse=False).items()}
        return RoutedEvent(**values, memory=self._memory)

    def _note(self, event: Json, room_id: str) -> Json:
        """A reply to any other event is routed as an ordinary message is."""
        thread = related(event, "m.thread")
        if not (event["sender"] == self._bot or thread or replied_to(event)):
            return {}
        seen = {"sender": event["sender"], "thread": thread}
        return _SEEN.put(room_id, event["event_id"], value=seen)

    def _recall_parent(self, event: Json, room_id: str) -> Json | None:
        parent_id = replied_to(event) or reacted_to(event)
        if not (parent_id and (seen := _SEEN.get(self._memory, room_id, parent_id))):
            return None
        relation = {"rel_type": "m.thread", "event_id": seen["thread"]} if seen["thread"] else {}
        return {
            "type": "m.room.message",
            "event_id": parent_id,
            "sender": seen["sender"],
            "content": {"m.relates_to": relation},
        }
