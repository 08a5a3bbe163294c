"""A matrix-nio bot that counts each conversation's messages, and answers in the right thread.

Set MATRIX_HOMESERVER, MATRIX_USER_ID, MATRIX_TOKEN and ALLOW (user ids, with spaces between).
"""

import asyncio
import os
from collections import Counter

import nio

from threadwise import MatrixRouter
from threadwise.domain import MatrixPolicy

BOT = os.environ["MATRIX_USER_ID"]
policy = MatrixPolicy(allow=os.environ["ALLOW"].split())
router = MatrixRouter(policy, {}, bot=BOT)  # with a shelf for {}, threads outlast a restart
counts: Counter[str | None] = Counter()
client = nio.AsyncClient(os.environ["MATRIX_HOMESERVER"])


def answer(session: str | None, command: str | None, text: str) -> str:
    if command == "reset":
        del counts[session]
        return "I count from the start again."
    if command == "stop":
        return "Nothing is running."
    if command == "help":
        return "I count messages, until `!reset`."
    counts[session] += 1
    return f"Message {counts[session]}: {text}"


async def on_invite(room: nio.MatrixRoom, event: nio.InviteMemberEvent) -> None:
    if event.state_key == BOT and policy.allows(event.sender):
        await client.join(room.room_id)


async def on_message(room: nio.MatrixRoom, event: nio.RoomMessage) -> None:
    routing = router.route(event, room)
    if routing.verdict == "answer":
        content = routing.content(answer(routing.session, routing.command, routing.text))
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
