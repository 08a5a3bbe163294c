"""A mautrix bot that counts each conversation's messages, and answers in the right thread.

Set MATRIX_HOMESERVER, MATRIX_USER_ID, MATRIX_TOKEN and ALLOW (user ids, with spaces between).
"""

import asyncio
import os
from collections import Counter

from mautrix.client import Client
from mautrix.types import EventType, Membership, MessageEvent, StateEvent, UserID

from threadwise import MatrixRouter
from threadwise.domain import MatrixPolicy

BOT = UserID(os.environ["MATRIX_USER_ID"])
policy = MatrixPolicy(allow=os.environ["ALLOW"].split())
router = MatrixRouter(policy, {}, bot=BOT)  # with a shelf for {}, threads outlast a restart
counts: Counter[str | None] = Counter()
in_order = asyncio.Lock()  # mautrix runs handlers side by side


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


async def main() -> None:
    client = Client(BOT, base_url=os.environ["MATRIX_HOMESERVER"], token=os.environ["MATRIX_TOKEN"])

    async def on_member(event: StateEvent) -> None:
        invited = event.state_key == BOT and event.content.membership == Membership.INVITE
        if invited and policy.allows(event.sender):
            await client.join_room(event.room_id)

    async def on_message(event: MessageEvent) -> None:
        room = event.room_id
        async with in_order:
            routing = router.route(event, await client.get_joined_members(room))
            if routing.verdict == "answer":
                content = routing.content(answer(routing.session, routing.command, routing.text))
                await client.send_message_event(room, EventType.ROOM_MESSAGE, content)

    client.add_event_handler(EventType.ROOM_MEMBER, on_member)
    client.handle_sync(first := await client.sync(timeout=0))  # old messages go unanswered
    await client.sync_store.put_next_batch(first["next_batch"])
    client.add_event_handler(EventType.ROOM_MESSAGE, on_message)
    print("ready", flush=True)
    await client.start(None)


asyncio.run(main())
