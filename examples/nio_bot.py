"""A matrix-nio bot that counts each conversation's messages, and answers in the right thread.

Set MATRIX_HOMESERVER, MATRIX_USER_ID, MATRIX_TOKEN and ALLOW (user ids, with spaces between).
"""

import asyncio
import os
import time
from collections import Counter
from typing import Any

import nio

from threadwise.domain import MatrixPolicy, route_matrix

BOT = os.environ["MATRIX_USER_ID"]
policy = MatrixPolicy(allow=os.environ["ALLOW"].split())
memory: dict[str, Any] = {}
counts: Counter[str | None] = Counter()
client = nio.AsyncClient(os.environ["MATRIX_HOMESERVER"])


async def on_invite(room: nio.MatrixRoom, event: nio.InviteMemberEvent) -> None:
    if event.state_key == BOT and policy.allows(event.sender):
        await client.join(room.room_id)


async def on_message(room: nio.MatrixRoom, event: nio.RoomMessage) -> None:
    joined = {id: user.display_name or "" for id, user in room.users.items() if not user.invited}
    routing = route_matrix(
        event.source, policy, memory, bot=BOT, room_id=room.room_id, members=joined, now=time.time()
    )
    memory.update(routing.remember)
    if routing.verdict == "answer":
        counts[routing.session] += 1
        content = routing.content(f"Message {counts[routing.session]}: {routing.text}")
        await client.room_send(room.room_id, "m.room.message", content)


async def main() -> None:
    client.user_id, client.access_token = BOT, os.environ["MATRIX_TOKEN"]
    client.add_event_callback(on_invite, nio.InviteMemberEvent)
    if isinstance(first := await client.sync(), nio.SyncError):  # old messages go unanswered
        raise SystemExit(str(first))
    client.add_event_callback(on_message, nio.RoomMessage)
    print("ready", flush=True)
    await client.sync_forever(timeout=30_000)


asyncio.run(main())
