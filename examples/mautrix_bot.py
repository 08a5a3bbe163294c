"""A mautrix bot that counts each conversation's messages, and answers in the right thread.

Set MATRIX_HOMESERVER, MATRIX_USER_ID, MATRIX_TOKEN and ALLOW (user ids, with spaces between).
"""

import asyncio
import os
import time
from collections import Counter
from typing import Any

from mautrix.client import Client
from mautrix.types import EventType, Membership, MessageEvent, StateEvent, UserID

from threadwise.domain import MatrixPolicy, route_matrix

BOT = UserID(os.environ["MATRIX_USER_ID"])
policy = MatrixPolicy(allow=os.environ["ALLOW"].split())
memory: dict[str, Any] = {}
counts: Counter[str | None] = Counter()
in_order = asyncio.Lock()  # mautrix runs handlers side by side


async def main() -> None:
    client = Client(BOT, base_url=os.environ["MATRIX_HOMESERVER"], token=os.environ["MATRIX_TOKEN"])

    async def on_member(event: StateEvent) -> None:
        invited = event.state_key == BOT and event.content.membership == Membership.INVITE
        if invited and policy.allows(event.sender):
            await client.join_room(event.room_id)

    async def on_message(event: MessageEvent) -> None:
        room, raw = event.room_id, event.serialize()
        async with in_order:
            members = await client.get_joined_members(room)
            joined = {id: member.displayname or "" for id, member in members.items()}
            routing = route_matrix(
                raw, policy, memory, bot=BOT, room_id=room, members=joined, now=time.time()
            )
            memory.update(routing.remember)
            if routing.verdict == "answer":
                counts[routing.session] += 1
                content = routing.content(f"Message {counts[routing.session]}: {routing.text}")
                await client.send_message_event(room, EventType.ROOM_MESSAGE, content)

    client.add_event_handler(EventType.ROOM_MEMBER, on_member)
    client.handle_sync(first := await client.sync(timeout=0))  # old messages go unanswered
    await client.sync_store.put_next_batch(first["next_batch"])
    client.add_event_handler(EventType.ROOM_MESSAGE, on_message)
    print("ready", flush=True)
    await client.start(None)


asyncio.run(main())
