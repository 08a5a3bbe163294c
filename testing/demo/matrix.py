"""The Matrix scene. Its people use a few lines of plain HTTP, not the gateway's adapter."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path
from uuid import uuid4

import aiohttp
from rich.tree import Tree

from threadwise.adapters.http import new_session
from threadwise.domain.inputs.wire import Json
from threadwise.testing.demo.scene import PASSWORD, eventually, line
from threadwise.testing.servers.synapse import Synapse

BOT = "@bot:localhost"


@asynccontextmanager
async def matrix_scene(directory: Path) -> AsyncIterator["MatrixScene"]:
    with Synapse(directory / "synapse") as synapse:
        api = f"{synapse.url}/_matrix/client/v3/"
        async with new_session(base_url=api, raise_for_status=True) as http:
            scene = MatrixScene(synapse.url, http)
            await asyncio.gather(*map(scene.register, ("bot", "ann", "bo")))
            yield scene


class MatrixScene:
    title = "Matrix, on a real Synapse"

    def __init__(self, url: str, http: aiohttp.ClientSession) -> None:
        self._http = http
        self._tokens: dict[str, str] = {}
        self.login = f"homeserver {url}, user ann, password {PASSWORD}"
        self.table = f"""
            [matrix]
            homeserver = "{url}"
            user_id = "{BOT}"
            password = "{PASSWORD}"
            allow = ["*:localhost"]
        """

    async def register(self, name: str) -> None:
        account = {"username": name, "password": PASSWORD, "auth": {"type": "m.login.dummy"}}
        async with self._http.post("register", json=account) as response:
            self._tokens[name] = (await response.json())["access_token"]

    async def play(self) -> list[Tree]:
        team = await self._create_room(name="Team", invite=["@bo:localhost", BOT])
        await self._call("bo", "POST", f"rooms/{team}/join", {})
        release = await self._ask("ann", team, f"{BOT}: The release is on Friday.")
        lunch = await self._ask("bo", team, f"{BOT}: Lunch is at noon.")
        await self._say("bo", team, "Nobody mentioned the bot, so it stays out of this.")
        await self._ask("bo", team, "When was that again?", thread=release)
        await self._ask("ann", team, "And this one?", thread=lunch)

        direct = await self._create_room(is_direct=True, invite=[BOT])
        await self._ask("ann", direct, "Between us: I am on leave in May.")
        await self._ask("ann", direct, "What did I tell you?")
        return [await self._draw(team, "Team room"), await self._draw(direct, "Direct chat")]

    async def play_approval(self, killed: Callable[[], AbstractAsyncContextManager[str]]) -> Tree:
        room = await self._create_room(name="Releases", invite=["@bo:localhost", BOT])
        await self._call("bo", "POST", f"rooms/{room}/join", {})
        root = await self._ask("ann", room, f"{BOT}: Deploy 2.4 please.")
        await self._ask("ann", room, "yes", thread=root)
        async with killed() as how:
            approval = await self._say("bo", room, "yes", thread=root)

        async def is_settled() -> bool:
            texts = "".join(event["content"]["body"] for event in await self._messages(room))
            return "Deploying" in texts and "chose" in texts

        await eventually("the approval to count", is_settled)
        remarks = {
            approval: f"written while the gateway was dead: {how}; then it was started again",
        }
        return await self._draw(room, "Releases room", remarks)

    async def _create_room(self, **options: object) -> str:
        room = str((await self._call("ann", "POST", "createRoom", options))["room_id"])

        async def joined() -> bool:
            return BOT in (await self._call("ann", "GET", f"rooms/{room}/joined_members"))["joined"]

        await eventually("the bot to join", joined)
        return room

    async def _say(self, name: str, room: str, text: str, thread: str | None = None) -> str:
        content: Json = {"msgtype": "m.text", "body": text}
        content["m.mentions"] = {"user_ids": [BOT]} if BOT in text else {}
        if thread:
            content["m.relates_to"] = {"rel_type": "m.thread", "event_id": thread}
        sent = await self._call(name, "PUT", f"rooms/{room}/send/m.room.message/{uuid4()}", content)
        return str(sent["event_id"])

    async def _ask(self, name: str, room: str, text: str, thread: str | None = None) -> str:
        async def answered() -> bool:
            return bool((await self._messages(room))[-1]["sender"] == BOT)

        event_id = await self._say(name, room, text, thread)
        await eventually("an answer", answered)
        return event_id

    async def _messages(self, room: str) -> list[Json]:
        events = (await self._call("ann", "GET", f"rooms/{room}/messages?dir=f&limit=100"))["chunk"]
        return [event for event in events if event["type"] == "m.room.message"]

    async def _draw(self, room: str, title: str, remarks: dict[str, str] | None = None) -> Tree:
        tree = Tree(title, style="none", guide_style="dim")
        nodes: dict[str, Tree] = {}
        for event in await self._messages(room):
            relation = event["content"].get("m.relates_to", {})
            if relation.get("rel_type") == "m.replace":
                outcome = event["content"]["m.new_content"]["body"].splitlines()[-1]
                nodes[relation["event_id"]].add(f"later edited to end: {outcome}", style="dim")
                continue
            facts = [f"id {event['event_id'][:7]}"]
            if target := relation.get("m.in_reply_to"):
                facts.append(f"m.in_reply_to {target['event_id'][:7]}")
            if "is_falling_back" in relation:
                facts.append(f"is_falling_back {str(relation['is_falling_back']).lower()}")
            speaker = event["sender"][1:].partition(":")[0]
            remark = (remarks or {}).get(event["event_id"], "")
            label = line(speaker, event["content"]["body"], ", ".join(facts), remark)
            nodes[event["event_id"]] = nodes.get(relation.get("event_id"), tree).add(label)
        return tree

    async def _call(self, name: str, method: str, path: str, body: Json | None = None) -> Json:
        headers = {"Authorization": f"Bearer {self._tokens[name]}"}
        async with self._http.request(method, path, json=body, headers=headers) as response:
            return dict(await response.json())
