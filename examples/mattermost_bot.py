"""A mattermostautodriver bot that counts each conversation's posts, and answers in the right thread.

Set MATTERMOST_URL, MATTERMOST_TOKEN and ALLOW (usernames or ids, with spaces between).
"""

import asyncio
import json
import os
from collections import Counter
from urllib.parse import urlsplit

from mattermostautodriver import AsyncTypedDriver

from threadwise import MattermostRouter
from threadwise.domain import MattermostPolicy

url = urlsplit(os.environ["MATTERMOST_URL"])
port = url.port or (443 if url.scheme == "https" else 80)
options = {"scheme": url.scheme, "url": url.hostname, "port": port, "keepalive": True}
counts: Counter[str | None] = Counter()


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
    driver = AsyncTypedDriver(options | {"token": os.environ["MATTERMOST_TOKEN"]})
    bot = await driver.login()
    policy = MattermostPolicy(allow=os.environ["ALLOW"].split())
    if names := policy.usernames():
        users = await driver.users.get_users_by_usernames(list(names))
        policy = policy.with_ids({user["username"]: user["id"] for user in users})
    if unknown := policy.usernames():
        raise SystemExit(f"no such users: {', '.join(unknown)}")
    router = MattermostRouter(policy, {}, bot=bot)  # with a shelf for {}, threads outlast a restart

    async def on_event(frame: str) -> None:
        if json.loads(frame).get("event") == "hello":
            print("ready", flush=True)
        routing = router.route(frame)
        if routing and routing.verdict == "answer":
            post = routing.post(answer(routing.session, routing.command, routing.text))
            await driver.posts.create_post(**post)

    await driver.init_websocket(on_event)


asyncio.run(main())
