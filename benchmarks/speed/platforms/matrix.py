"""A real Synapse. Each bot has a room of its own, with a third member so that it is no direct chat."""

import json
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from importlib.util import find_spec
from uuid import uuid4

import aiohttp

from benchmarks.speed.programs.matrix_floor import MESSAGES_ONLY
from benchmarks.speed.rig import Rig, Unmeasured
from benchmarks.speed.timing import Answers, Contestant, Exchange, in_thread, new_question
from threadwise.app.runtime.tasks import background_tasks
from threadwise.domain.inputs.wire import Json
from threadwise.testing.servers.synapse import Synapse


class Matrix:
    def __init__(self, rig: Rig, agent_url: str, url: str, http: aiohttp.ClientSession) -> None:
        self._rig = rig
        self._agent_url = agent_url
        self._url = url
        self._http = http
        self._tokens: dict[str, str] = {}
        self._rooms: dict[str, str] = {}
        self.answers = Answers()

    async def populate(self) -> None:
        for name in ("ann", "bo", "bot", "other"):
            account = {"username": name, "password": uuid4().hex, "auth": {"type": "m.login.dummy"}}
            async with self._http.post("register", json=account) as response:
                self._tokens[name] = (await response.json())["access_token"]
        for bot in ("bot", "other"):
            invitation = {"invite": [_id("bo"), _id(bot)]}
            room = (await self._call("ann", "POST", "createRoom", json=invitation))["room_id"]
            for guest in ("bo", bot):
                await self._call(guest, "POST", f"rooms/{room}/join", json={})
            self._rooms[bot] = room

    @asynccontextmanager
    async def threadwise(self, name: str) -> AsyncIterator[Contestant]:
        account = {
            "homeserver": self._url,
            "user_id": _id("bot"),
            "access_token": self._tokens["bot"],
            "allow": [_id("ann")],
        }
        async with self._rig.threadwise(name, self._agent_url, matrix=account) as run:
            yield Contestant(partial(self._ask, "bot"), run)

    @asynccontextmanager
    async def floor(self) -> AsyncIterator[Contestant]:
        token = self._tokens["other"]
        async with self._rig.program("matrix_floor", self._url, token, self._agent_url) as run:
            yield Contestant(partial(self._ask, "other"), run)

    async def listen(self) -> None:
        query = {"filter": json.dumps(MESSAGES_ONLY), "timeout": "30000"}
        while True:
            news = await self._call("ann", "GET", "sync", params=query)
            query["since"] = news["next_batch"]
            for joined in news.get("rooms", {}).get("join", {}).values():
                for event in joined["timeline"]["events"]:
                    if event["sender"] != _id("ann"):
                        root = event["content"].get("m.relates_to", {}).get("event_id")
                        self.answers.hear(event["content"]["body"], event["event_id"], root)

    async def _ask(self, bot: str, root: str | None) -> Exchange:
        text, mark = new_question()
        content = {"msgtype": "m.text", "body": text, "m.mentions": {"user_ids": [_id(bot)]}}
        if root:
            content["m.relates_to"] = {"rel_type": "m.thread", "event_id": root}
        self.answers.expect(mark)
        asked_at = time.perf_counter()
        path = f"rooms/{self._rooms[bot]}/send/m.room.message/{mark}"
        question = (await self._call("ann", "PUT", path, json=content))["event_id"]
        return in_thread(Exchange(question, asked_at, await self.answers.to(mark)), root)

    async def _call(self, user: str, method: str, path: str, **request: Json) -> Json:
        login = {"Authorization": f"Bearer {self._tokens[user]}"}
        async with self._http.request(method, path, headers=login, **request) as response:
            return await response.json()


def _id(name: str) -> str:
    return f"@{name}:{Synapse.server_name}"


@asynccontextmanager
async def matrix(rig: Rig) -> AsyncIterator[Matrix]:
    if not find_spec("synapse"):
        raise Unmeasured("Synapse is not installed")
    with Synapse(rig.directory / "synapse") as server:
        async with (
            rig.agent() as agent_url,
            aiohttp.ClientSession(
                f"{server.url}/_matrix/client/v3/", raise_for_status=True
            ) as http,
        ):
            platform = Matrix(rig, agent_url, server.url, http)
            await platform.populate()
            async with background_tasks(platform.listen()):
                yield platform
            platform.answers.check()
