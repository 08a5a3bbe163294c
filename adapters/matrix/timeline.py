"""A room's part of a sync as a complete run of events, each with what routing needs to know.

1. A limited timeline's gap is fetched page by page.
2. A room that was just joined is read from the invitation on.
3. Each event is decrypted, and goes with the room as it was then and the events that it replies,
   reacts or links to.
"""

import logging
from collections.abc import AsyncIterator
from functools import reduce
from typing import TYPE_CHECKING

from threadwise.adapters.matrix.api import Api, ServerError
from threadwise.adapters.matrix.rooms import pages, read_event, read_room
from threadwise.domain.inputs.wire import Json, dict_at, list_at, text_at
from threadwise.domain.matrix.events import RoomEvent, is_routed
from threadwise.domain.matrix.rooms import Room, membership_change
from threadwise.domain.matrix.rules import (
    MatrixRules,
    links_to_look_up,
    original_to_look_up,
    parent_to_look_up,
)

if TYPE_CHECKING:
    from threadwise.adapters.matrix.encryption import Encryption

logger = logging.getLogger(__name__)

MAX_EVENTS_BEFORE_JOIN = 1_000


class Timelines:
    def __init__(self, api: Api, rules: MatrixRules, encryption: "Encryption | None") -> None:
        self._api = api
        self._rules = rules
        self._encryption = encryption
        self.rooms: dict[str, Room] = {}
        """Those that the sync loop keeps up to date."""

    async def room(self, room_id: str) -> Room:
        return self.rooms.get(room_id) or await read_room(self._api, room_id)

    async def events(
        self, room_id: str, update: Json, since: str, *, from_join: bool
    ) -> AsyncIterator[list[RoomEvent]]:
        """With `from_join`, what came between an invitation and the join is history too."""
        bot = self._rules.identity
        timeline, state = list_at(update, "timeline", "events"), list_at(update, "state", "events")
        before_timeline = text_at(update, "timeline", "prev_batch")
        if any(membership_change(event, bot) == "join" for event in state + timeline):
            events = await self._since_arrival(room_id, timeline, before_timeline, from_join)
            # The bot counts as a member from its invitation on; everyone else as they came and went.
            events = [event for event in events if event.get("state_key") != bot]
            self.rooms[room_id] = reduce(
                Room.before, reversed(events), await read_room(self._api, room_id)
            )
            yield await self._in_order(room_id, events)
            return
        if room_id not in self.rooms:
            self.rooms[room_id] = await read_room(self._api, room_id, at=since)
        if dict_at(update, "timeline").get("limited"):
            async for page in pages(self._api, room_id, "f", start=since, stop=before_timeline):
                yield await self._in_order(room_id, page)
        self.rooms[room_id] = reduce(Room.after, state, self.rooms[room_id])
        yield await self._in_order(room_id, timeline)

    async def _since_arrival(
        self, room_id: str, timeline: list[Json], before: str, from_join: bool
    ) -> list[Json]:
        async def backwards() -> AsyncIterator[Json]:
            for event in reversed(timeline):
                yield event
            async for page in pages(self._api, room_id, "b", start=before):
                for event in page:
                    yield event

        events: list[Json] = []
        joined_at = None
        async for event in backwards():
            change = membership_change(event, self._rules.identity)
            was_invited = text_at(event, "unsigned", "prev_content", "membership") == "invite"
            if change == "invite" or (change == "join" and (from_join or not was_invited)):
                break
            joined_at = len(events) if change == "join" else joined_at
            if joined_at is not None and len(events) - joined_at > MAX_EVENTS_BEFORE_JOIN:
                break
            events.append(event)
        return events[::-1]

    async def _in_order(self, room_id: str, events: list[Json]) -> list[RoomEvent]:
        described = []
        for event in events:
            room = self.rooms[room_id] = self.rooms[room_id].after(event)
            described += await self.describe(event, room)
        return described

    async def describe(self, event: Json, room: Room) -> list[RoomEvent]:
        """Nothing, if it is no event that the rules take."""
        event = await self.in_the_clear(room.id, event)
        if not is_routed(event):
            return []
        if event.get("sender") == self._rules.identity:
            return [RoomEvent(event, room)]
        policy = self._rules.policy
        original_id = original_to_look_up(event, policy, self._rules.identity)
        reply = await self._pointed_at(room.id, original_id) or event
        parent = await self._pointed_at(room.id, parent_to_look_up(reply, policy))
        linked = [await self._pointed_at(room.id, each) for each in links_to_look_up(event, policy)]
        return [RoomEvent(event, room, parent, tuple(filter(None, linked)))]

    async def in_the_clear(self, room_id: str, event: Json) -> Json:
        if self._encryption is None:
            return event
        if edit := dict_at(event, "unsigned", "m.relations", "m.replace"):
            edit = await self._encryption.decrypt(room_id, edit)
            event = event | {"unsigned": {"m.relations": {"m.replace": edit}}}
        return await self._encryption.decrypt(room_id, event)

    async def _pointed_at(self, room_id: str, event_id: str | None) -> Json | None:
        if event_id is None:
            return None
        try:
            event = await read_event(self._api, room_id, event_id)
        except ServerError as error:
            if error.status != 500:
                raise
            # It would fail again, and hold up every room.
            logger.warning("cannot read %s, which a message points at: %s", event_id, error)
            return None
        return event and await self.in_the_clear(room_id, event)
