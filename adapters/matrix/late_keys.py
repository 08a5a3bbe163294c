"""Encrypted events whose key has not come yet. They wait in the cursor, so they survive restarts."""

from typing import TYPE_CHECKING

from threadwise.adapters.matrix.api import Api
from threadwise.adapters.matrix.rooms import read_event
from threadwise.adapters.matrix.timeline import Timelines
from threadwise.domain.inputs.wire import Json, text_at
from threadwise.domain.matrix.events import RoomEvent
from threadwise.domain.matrix.policy import MatrixPolicy
from threadwise.domain.matrix.rules import awaits_key
from threadwise.ports.clock import Clock

if TYPE_CHECKING:
    from threadwise.adapters.matrix.encryption import Encryption

MAX_WAITING = 1_000


class LateKeys:
    def __init__(
        self,
        api: Api,
        timelines: Timelines,
        encryption: "Encryption | None",
        policy: MatrixPolicy,
        clock: Clock,
    ) -> None:
        self._api = api
        self._timelines = timelines
        self._encryption = encryption
        self._policy = policy
        self._clock = clock
        self.waiting: dict[str, Json] = {}

    def hold_back(self, events: list[RoomEvent]) -> list[RoomEvent]:
        """Returns the others."""
        others = []
        for each in events:
            if awaits_key(each.event, self._policy) and len(self.waiting) < MAX_WAITING:
                self.waiting[text_at(each.event, "event_id")] = {
                    "room_id": each.room.id,
                    "session_id": text_at(each.event, "content", "session_id")[:100],
                    "members": each.room.some_members(),
                    "until": self._clock.now() + self._policy.key_wait_seconds,
                }
            else:
                others.append(each)
        return others

    async def release(self, *, keys_came: bool) -> list[RoomEvent]:
        """Those that can be read now. Once no keys are coming in, also those whose time is up."""
        released = []
        for event_id, entry in list(self.waiting.items()):
            room_id, is_overdue = (
                entry["room_id"],
                not keys_came and entry["until"] <= self._clock.now(),
            )
            if is_overdue or (
                keys_came
                and self._encryption
                and await self._encryption.has_key(room_id, entry["session_id"])
            ):
                if event := await read_event(self._api, room_id, event_id):
                    room = (await self._timelines.room(room_id)).as_of(entry["members"])
                    released += await self._timelines.describe(event, room)
                del self.waiting[event_id]
        return released
