"""A mattermostautodriver bot that counts each conversation's posts, and answers in the right thread.

Set MATTERMOST_URL, MATTERMOST_TOKEN and ALLOW (usernames or ids, with spaces between).
"""

import asyncio
import json
import os
import time
from collections import Counter
from typing import Any
from urllib.parse import urlsplit

from mattermostautodriver import AsyncTypedDriver

from threadwise.domain import MattermostPolicy, route_mattermost

url = urlsplit(os.environ["MATTERMOST_URL"])
port = url.port or (443 if url.scheme == "https" else 80)
options = {"scheme": url.scheme, "url": url.hostname, "port": port, "keepalive": True}
memory: dict[str, Any] = {}
counts: Counter[str | None] = Counter()


async def main() -> None:
    driver = AsyncTypedDriver(options | {"token": os.environ["MATTERMOST_TOKEN"]})
    bot = await driver.login()
    policy = MattermostPolicy(allow=os.environ["ALLOW"].split())
    if names := policy.usernames():
        users = await driver.users.get_users_by_usernames(list(names))
        policy = policy.with_ids({user["username"]: user["id"] for user in users})
    if unknown := policy.usernames():
        raise SystemExit(f"no such users: {', '.join(unknown)}")

    async def on_event(frame: str) -> None:
        event = json.loads(frame)
        if event.get("event") == "hello":
            print("ready", flush=True)
        elif event.get("event") == "posted":
            post, kind = json.loads(event["data"]["post"]), event["data"]["channel_type"]
            routing = route_mattermost(
                post, policy, memory, bot=bot, channel_type=kind, now=time.time()
            )
            memory.update(routing.remember)
            if routing.verdict == "answer":
                counts[routing.session] += 1
                answer = routing.post(f"Message {counts[routing.session]}: {routing.text}")
                await driver.posts.create_post(**answer)

    await driver.init_websocket(on_event)


asyncio.run(main())
