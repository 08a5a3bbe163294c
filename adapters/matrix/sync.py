"""The sync loop. mautrix's own saves its position before dispatching and ignores gaps.

1. The first sync only finds the position: what came before it is history.
2. A limited timeline's gap is fetched page by page, and stored under the old position.
3. A room that was just joined is read from the invitation on.
4. Each event goes with the room as it was then, and the event that it replies to.

The cursor holds `since`, the invites still to `answer`, and those that predate the first start.
"""

import json
import logging
from collections.abc import AsyncGenerator, AsyncIterator
from functools import reduce
from uuid import uuid4

from mautrix.api import Method

from threadwise.adapters.matrix.api import CLIENT, Api, ServerError
from threadwise.adapters.matrix.rooms import PAGE_SIZE, ROOMS, pages, read_event, read_room
from threadwise.domain.keys import digest
from threadwise.domain.matrix.events import Invite, RoomEvent, is_routed
from threadwise.domain.matrix.rooms import Room, membership_change
from threadwise.domain.matrix.rules import MatrixRules, accepts_invite, parent_to_look_up
from threadwise.domain.routing import Json
from threadwise.domain.wire import dict_at, list_at, text_at
from threadwise.ports.transport import Batch

logger = logging.getLogger(__name__)

LONG_POLL_SECONDS = 30
MAX_EVENTS_BEFORE_JOIN = 1_000
_INVITE_RETRY_SECONDS = 5
_NOTHING = {"not_types": ["*"]}


class Sync:
    def __init__(self, api: Api, rules: MatrixRules) -> None:
        self._api = api
        self._rules = rules
        self.rooms: dict[str, Room] = {}

    async def batches(self, cursor: Json | None) -> AsyncGenerator[Batch]:
        if cursor and cursor["user_id"] != self._rules.identity:
            cursor = None
        wait_seconds = 0
        while True:
            response = await self._sync(cursor["since"] if cursor else None, wait_seconds)
            invites = self._invites(response)
            events: list[RoomEvent | Invite] = [*invites]
            joined = dict_at(response, "rooms", "join")
            if cursor:
                for room_id, update in joined.items():
                    async for page in self._room_events(room_id, update, cursor):
                        events += page
                        if len(events) >= PAGE_SIZE:
                            yield Batch(events, cursor)
                            events = []
            for room_id in dict_at(response, "rooms", "leave"):
                self.rooms.pop(room_id, None)
            old_invites = (
                cursor["old_invites"] if cursor else [invite.room_id for invite in invites]
            )
            to_answer = {
                invite.room_id: accepts_invite(invite, self._rules.policy) for invite in invites
            }
            cursor = {
                "user_id": self._rules.identity,
                "since": response["next_batch"],
                "invites": await self._answer_invites(dict_at(cursor, "invites") | to_answer),
                "old_invites": [room_id for room_id in old_invites if room_id not in joined],
            }
            yield Batch(events, cursor)
            wait_seconds = _INVITE_RETRY_SECONDS if cursor["invites"] else LONG_POLL_SECONDS

    async def _sync(self, since: str | None, wait_seconds: int) -> Json:
        room = {"timeline": {"limit": PAGE_SIZE}, "ephemeral": _NOTHING, "account_data": _NOTHING}
        if since is None:
            # Synapse would answer the same first request from a cache up to two minutes old.
            room |= {"timeline": {"limit": 1, "not_types": [uuid4().hex]}, "state": _NOTHING}
        only = json.dumps({"room": room, "presence": _NOTHING, "account_data": _NOTHING})
        query = {"filter": only, "timeout": str(wait_seconds * 1000)} | (
            {"since": since} if since else {}
        )
        return await self._api.get(f"{CLIENT}/sync", **query)

    def _invites(self, response: Json) -> list[Invite]:
        return [
            Invite(
                id=text_at(event, "event_id") or digest(room_id, response["next_batch"]),
                room_id=room_id,
                sender=text_at(event, "sender"),
            )
            for room_id, room in dict_at(response, "rooms", "invite").items()
            for event in list_at(room, "invite_state", "events")
            if membership_change(event, self._rules.identity) == "invite"
        ]

    async def _answer_invites(self, invites: dict[str, bool]) -> dict[str, bool]:
        """Returns those to try again."""
        again = {}
        for room_id, accept in invites.items():
            try:
                await self._api.call(Method.POST, ROOMS, room_id, "join" if accept else "leave")
            except ServerError as error:
                logger.warning("cannot answer the invite to %s: %s", room_id, error)
                if not error.is_final:
                    again[room_id] = accept
        return again

    async def _room_events(
        self, room_id: str, update: Json, cursor: Json
    ) -> AsyncIterator[list[RoomEvent]]:
        timeline, state = list_at(update, "timeline", "events"), list_at(update, "state", "events")
        before_timeline = text_at(update, "timeline", "prev_batch")
        if any(
            membership_change(event, self._rules.identity) == "join" for event in state + timeline
        ):
            self.rooms[room_id] = await read_room(self._api, room_id)
            start = "join" if room_id in cursor["old_invites"] else "invite"
            events = await self._since_own(start, room_id, timeline, before_timeline)
            # The bot counts as a member from its invitation on; everyone else as they came and went.
            events = [event for event in events if event.get("state_key") != self._rules.identity]
            self.rooms[room_id] = reduce(Room.before, reversed(events), self.rooms[room_id])
            yield await self._with_rooms(room_id, events)
            return
        if room_id not in self.rooms:
            self.rooms[room_id] = await read_room(self._api, room_id, at=cursor["since"])
        if dict_at(update, "timeline").get("limited"):
            async for page in pages(
                self._api, room_id, "f", start=cursor["since"], stop=before_timeline
            ):
                yield await self._with_rooms(room_id, page)
        for event in state:
            self.rooms[room_id] = self.rooms[room_id].after(event)
        yield await self._with_rooms(room_id, timeline)

    async def _since_own(
        self, membership: str, room_id: str, timeline: list[Json], before: str
    ) -> list[Json]:
        """The events after the bot's own invitation; after its join if it was not invited."""

        async def backwards() -> AsyncIterator[Json]:
            for event in reversed(timeline):
                yield event
            async for page in pages(self._api, room_id, "b", start=before):
                for event in page:
                    yield event

        events: list[Json] = []
        join_index = None
        async for event in backwards():
            change = membership_change(event, self._rules.identity)
            if change == "join":
                join_index = len(events)
                was = text_at(event, "unsigned", "prev_content", "membership")
                if membership == "join" or was != "invite":
                    break
            if change == "invite":
                break
            if join_index is not None and len(events) - join_index > MAX_EVENTS_BEFORE_JOIN:
                break
            events.append(event)
        return events[::-1]

    async def _with_rooms(self, room_id: str, events: list[Json]) -> list[RoomEvent]:
        described = []
        for event in events:
            room = self.rooms[room_id] = self.rooms[room_id].after(event)
            if is_routed(event):
                described.append(RoomEvent(event, room, await self._parent(room_id, event)))
        return described

    async def _parent(self, room_id: str, event: Json) -> Json | None:
        parent_id = parent_to_look_up(event, self._rules.policy)
        if parent_id is None or event.get("sender") == self._rules.identity:
            return None
        try:
            return await read_event(self._api, room_id, parent_id)
        except ServerError as error:
            if error.status != 500:
                raise
            # It would fail again, and hold up every room.
            logger.warning("cannot read %s, which a message replies to: %s", parent_id, error)
            return None
