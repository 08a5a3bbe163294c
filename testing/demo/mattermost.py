"""The Mattermost scene. Its people use a few lines of plain HTTP, not the gateway's adapter."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import aiohttp
from rich.tree import Tree

from threadwise.adapters.http import new_session
from threadwise.domain.inputs.wire import Json
from threadwise.testing.demo.scene import Scene, eventually, line
from threadwise.testing.servers.mattermost import MattermostStandIn


@asynccontextmanager
async def mattermost_scene(directory: Path) -> AsyncIterator[Scene]:
    async with (
        MattermostStandIn() as server,
        new_session(base_url=f"{server.url}/api/v4/", raise_for_status=True) as http,
    ):
        scene = _MattermostScene(server, http)
        await scene.create_channel()
        yield scene


class _MattermostScene:
    title = "Mattermost, on a stand-in for its server"
    table = ""

    def __init__(self, server: MattermostStandIn, http: aiohttp.ClientSession) -> None:
        self._server = server
        self._http = http
        self._users = {
            name: server.add_user(name, bot=name == "bot") for name in ("bot", "ann", "bo", "eve")
        }
        self.login = f"REST API at {server.url}, ann's token {self._users['ann'].token}"

    async def create_channel(self) -> None:
        channel = {
            "team_id": self._server.team_id,
            "name": "ops",
            "display_name": "Ops",
            "type": "O",
        }
        self._channel = (await self._call("ann", "POST", "channels", channel))["id"]
        for name in ("bot", "bo", "eve"):
            await self._call(
                "ann",
                "POST",
                f"channels/{self._channel}/members",
                {"user_id": self._users[name].id},
            )
        self.table = f"""
            [mattermost]
            url = "{self._server.url}"
            token = "{self._users["bot"].token}"
            allow = ["ann", "bo"]
            ambient_channels = ["{self._channel}"]
        """

    async def play(self) -> list[Tree]:
        await self._say("ann", "The deploy is at three.")
        await self._say("eve", "I am not on the allow list, so the bot never learns of this.")
        root = await self._ask("bo", "@bot what have I missed?")
        await self._ask("ann", "And what did Bo ask?", root)

        tree = Tree(
            "Ops, an ambient channel: the bot listens, and speaks when spoken to", guide_style="dim"
        )
        names = {user.id: name for name, user in self._users.items()}
        nodes: dict[str, Tree] = {}
        for post in await self._posts():
            facts = f"id {post['id'][:6]}" + (
                f", root_id {post['root_id'][:6]}" if post["root_id"] else ""
            )
            nodes[post["id"]] = nodes.get(post["root_id"], tree).add(
                line(names[post["user_id"]], post["message"], facts)
            )
        return [tree]

    async def _say(self, name: str, text: str, root: str = "") -> str:
        post = {"channel_id": self._channel, "message": text, "root_id": root}
        return str((await self._call(name, "POST", "posts", post))["id"])

    async def _ask(self, name: str, text: str, root: str = "") -> str:
        async def answered() -> bool:
            return bool((await self._posts())[-1]["user_id"] == self._users["bot"].id)

        post_id = await self._say(name, text, root)
        await eventually("an answer", answered)
        return post_id

    async def _posts(self) -> list[Json]:
        listing = await self._call("ann", "GET", f"channels/{self._channel}/posts")
        return [
            post
            for post in map(listing["posts"].get, reversed(listing["order"]))
            if not post["type"]
        ]

    async def _call(self, name: str, method: str, path: str, body: Json | None = None) -> Any:
        headers = {"Authorization": f"Bearer {self._users[name].token}"}
        async with self._http.request(method, path, json=body, headers=headers) as response:
            return await response.json()
