"""The sync loop. mautrix's own saves its position before dispatching and ignores gaps.

The first sync only finds the position: what came before it is history. In later ones room keys are
stored first, and the position moves last. A long gap is stored in parts, under the old position.

Besides `since`, the cursor holds the rooms still to join or decline, the invites that predate the
first start, and the events that wait for their keys.
"""

import asyncio
import json
import logging
from collections.abc import AsyncGenerator, Iterable
from typing import TYPE_CHECKING
from uuid import uuid4

from attrs import evolve
from mautrix.api import Method

from threadwise.adapters.matrix.api import CLIENT, Api, ServerError
from threadwise.adapters.matrix.late_keys import LateKeys
from threadwise.adapters.matrix.rooms import PAGE_SIZE, ROOMS
from threadwise.adapters.matrix.timeline import Timelines
from threadwise.domain.inputs.wire import Json, dict_at, list_at, text_at
from threadwise.domain.matrix.events import Invite, RoomEvent
from threadwise.domain.matrix.rooms import membership_change
from threadwise.domain.matrix.rules import MatrixRules, rooms_to_enter
from threadwise.domain.routing.keys import digest
from threadwise.ports.clock import Clock
from threadwise.ports.transport import Batch

if TYPE_CHECKING:
    from threadwise.adapters.matrix.encryption import Encryption

logger = logging.getLogger(__name__)

_LONG_POLL_SECONDS = 30
_SHORT_POLL_SECONDS = 2
_NOTHING = {"not_types": ["*"]}


class Sync:
    def __init__(
        self,
        api: Api,
        rules: MatrixRules,
        timelines: Timelines,
        encryption: "Encryption | None",
        clock: Clock,
    ) -> None:
        self._api = api
        self._rules = rules
        self._timelines = timelines
        self._encryption = encryption
        self._clock = clock
        self._late = LateKeys(api, timelines, encryption, rules.policy, clock)

    async def batches(self, cursor: Json | None) -> AsyncGenerator[Batch[RoomEvent | Invite]]:
        if cursor is None or cursor["user_id"] != self._rules.identity:
            cursor = {"user_id": self._rules.identity, "since": None, "enter": {}, "waiting": {}}
        self._late.waiting = dict(cursor["waiting"])
        wait_seconds = 0
        # Synapse may answer the first request from its cache, if the last run made it too.
        may_be_stale = cursor["since"] is not None
        resharing = self._encryption and asyncio.create_task(self._encryption.resharing.run())
        try:
            while True:
                async for batch in self._round(
                    cursor, await self._sync(cursor["since"], wait_seconds)
                ):
                    yield evolve(batch, is_behind=True) if may_be_stale else batch
                cursor = batch.cursor
                if may_be_stale:
                    may_be_stale = False
                elif cursor["enter"] or cursor["waiting"]:
                    wait_seconds = _SHORT_POLL_SECONDS
                else:
                    wait_seconds = _LONG_POLL_SECONDS
        finally:
            self._timelines.rooms.clear()
            if resharing:
                resharing.cancel()
                await asyncio.wait([resharing])

    async def _round(
        self, cursor: Json, response: Json
    ) -> AsyncGenerator[Batch[RoomEvent | Invite]]:
        if self._encryption:
            await self._encryption.take_in(response)
        invites = self._invites(response)
        keys_came = bool(list_at(response, "to_device", "events"))
        events: list[RoomEvent | Invite] = [
            *invites,
            *await self._late.release(keys_came=keys_came),
        ]
        joined = dict_at(response, "rooms", "join") if cursor["since"] else {}
        old_invites = (
            cursor["old_invites"] if cursor["since"] else [invite.room_id for invite in invites]
        )
        enter = dict(cursor["enter"])
        for room_id, update in joined.items():
            async for page in self._timelines.events(
                room_id, update, cursor["since"], from_join=room_id in old_invites
            ):
                events += self._late.hold_back(page)
                if len(events) >= PAGE_SIZE:
                    enter |= rooms_to_enter(events, self._rules.policy)
                    yield Batch(events, cursor, is_behind=True)
                    events = []
        for room_id in dict_at(response, "rooms", "leave"):
            self._timelines.rooms.pop(room_id, None)
        enter |= rooms_to_enter(events, self._rules.policy)
        progress = {
            "since": response["next_batch"],
            "enter": await self._enter_or_decline(enter.items()),
            "old_invites": [room_id for room_id in old_invites if room_id not in joined],
            "waiting": dict(self._late.waiting),
        }
        yield Batch(events, cursor | progress)

    async def _sync(self, since: str | None, wait_seconds: int) -> Json:
        room: Json = {
            "timeline": {"limit": PAGE_SIZE},
            "ephemeral": _NOTHING,
            "account_data": _NOTHING,
        }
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

    async def _enter_or_decline(
        self, rooms: Iterable[tuple[str, str | None]]
    ) -> dict[str, str | None]:
        """Returns those to try again."""
        again: dict[str, str | None] = {}
        for room_id, via in rooms:
            try:
                # A join over federation can take minutes. The server goes on with it meanwhile.
                async with self._clock.timeout(_SHORT_POLL_SECONDS):
                    if via:
                        await self._api.call(
                            Method.POST, f"{CLIENT}/join", room_id, query={"via": via}
                        )
                    else:
                        await self._api.call(Method.POST, ROOMS, room_id, "leave")
            except TimeoutError:
                again[room_id] = via
            except ServerError as error:
                logger.warning("cannot %s %s: %s", "join" if via else "decline", room_id, error)
                if not error.is_final:
                    again[room_id] = via
        return again
