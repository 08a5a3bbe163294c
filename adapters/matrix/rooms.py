"""Reading rooms from the server: their state, their past and single events."""

import json
from collections.abc import AsyncGenerator
from typing import Literal

from threadwise.adapters.matrix.api import CLIENT, Api, ServerError
from threadwise.domain.inputs.wire import Json, dict_at, list_at, text_at
from threadwise.domain.matrix.rooms import FUNCTIONAL_MEMBERS, Room, joined_members, service_members

ROOMS = f"{CLIENT}/rooms"
PAGE_SIZE = 100


async def read_room(api: Api, room_id: str, at: str | None = None) -> Room:
    """The room with its members as of a sync position, or as of now."""
    members = await api.find(
        ROOMS, room_id, "members", membership="join", **({"at": at} if at else {})
    )
    name = await api.find(ROOMS, room_id, "state", "m.room.name")
    return Room(
        id=room_id,
        name=text_at(name, "name"),
        members=joined_members(list_at(members, "chunk")),
        service_members=service_members(
            await api.find(ROOMS, room_id, "state", FUNCTIONAL_MEMBERS)
        ),
    )


async def joined(api: Api, room_id: str) -> set[str]:
    return set(dict_at(await api.find(ROOMS, room_id, "joined_members"), "joined"))


async def is_encrypted(api: Api, room_id: str) -> bool:
    """Only the server's word that there is no such event means no. It may be empty, if redacted."""
    try:
        await api.get(ROOMS, room_id, "state", "m.room.encryption")
    except ServerError as error:
        if error.errcode == "M_NOT_FOUND":
            return False
        raise
    return True


async def read_event(api: Api, room_id: str, event_id: str) -> Json | None:
    return await api.find(ROOMS, room_id, "event", event_id) or None


async def pages(
    api: Api,
    room_id: str,
    direction: Literal["f", "b"],
    *,
    start: str | None = None,
    stop: str | None = None,
    only: Json | None = None,
) -> AsyncGenerator[list[Json]]:
    """The timeline between two positions, forwards or backwards."""
    query = {"dir": direction, "limit": str(PAGE_SIZE), "filter": json.dumps(only or {})}
    query |= {"to": stop} if stop else {}
    while True:
        page = await api.find(
            ROOMS, room_id, "messages", **query, **({"from": start} if start else {})
        )
        yield list_at(page, "chunk")
        # A page can be empty because of what the bot may not see, so only the token tells the end.
        if text_at(page, "end") in ("", start):
            return
        start = text_at(page, "end")
