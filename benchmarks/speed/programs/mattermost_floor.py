"""The least that a Mattermost bot can do. Arguments: the server's URL, a token, the agent's URL.

It keeps its connections open and its turns run side by side. It stores, logs and retries nothing.
"""

import asyncio
import json
import sys

import aiohttp


async def main(url: str, token: str, agent_url: str) -> None:
    async def answer(post: dict[str, str], question: str) -> None:
        async with agent.post(agent_url, json={"message": {"text": question}}) as response:
            text = "".join([json.loads(line)["text"] async for line in response.content])
        root = post["root_id"] or post["id"]
        reply = {"channel_id": post["channel_id"], "root_id": root, "message": text}
        async with server.post("posts", json=reply) as response:
            await response.read()

    login = {"Authorization": f"Bearer {token}"}
    async with (
        aiohttp.ClientSession(f"{url}/api/v4/", headers=login, raise_for_status=True) as server,
        aiohttp.ClientSession(raise_for_status=True) as agent,
        server.ws_connect("websocket") as socket,
        asyncio.TaskGroup() as turns,
    ):
        async with server.get("users/me") as response:
            mention = f"@{(await response.json())['username']} "
        print("ready", flush=True)
        async for frame in socket:
            event = frame.json()
            if event.get("event") == "posted":
                post = json.loads(event["data"]["post"])
                if post["message"].startswith(mention):
                    turns.create_task(answer(post, post["message"].removeprefix(mention)))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
