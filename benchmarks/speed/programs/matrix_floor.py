"""The least that a Matrix bot can do. Arguments: the server's URL, a token, the agent's URL.

It keeps its connections open and its turns run side by side. It stores, logs and retries nothing.
"""

import asyncio
import json
import sys
from typing import Any
from uuid import uuid4

import aiohttp

MESSAGES_ONLY = {
    "presence": {"types": []},
    "account_data": {"types": []},
    "room": {"ephemeral": {"types": []}, "timeline": {"types": ["m.room.message"]}},
}


async def main(url: str, token: str, agent_url: str) -> None:
    async def get(path: str, **query: str) -> Any:
        async with server.get(path, params=query) as response:
            return await response.json()

    async def answer(room: str, event_id: str, content: dict[str, Any]) -> None:
        async with agent.post(agent_url, json={"message": {"text": content["body"]}}) as response:
            text = "".join([json.loads(line)["text"] async for line in response.content])
        relation = {
            "rel_type": "m.thread",
            "event_id": content.get("m.relates_to", {}).get("event_id", event_id),
            "m.in_reply_to": {"event_id": event_id},
            "is_falling_back": True,
        }
        reply = {"msgtype": "m.text", "body": text, "m.relates_to": relation}
        async with server.put(
            f"rooms/{room}/send/m.room.message/{uuid4()}", json=reply
        ) as response:
            await response.read()

    api, login = f"{url}/_matrix/client/v3/", {"Authorization": f"Bearer {token}"}
    async with (
        aiohttp.ClientSession(api, headers=login, raise_for_status=True) as server,
        aiohttp.ClientSession(raise_for_status=True) as agent,
        asyncio.TaskGroup() as turns,
    ):
        me, wanted = (await get("account/whoami"))["user_id"], json.dumps(MESSAGES_ONLY)
        news = await get("sync", filter=wanted)
        print("ready", flush=True)
        while True:
            news = await get("sync", filter=wanted, since=news["next_batch"], timeout="30000")
            for room, joined in news.get("rooms", {}).get("join", {}).items():
                for event in joined["timeline"]["events"]:
                    if me in event["content"].get("m.mentions", {}).get("user_ids", []):
                        turns.create_task(answer(room, event["event_id"], event["content"]))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
