"""The Mattermost stand-in. Each bot has a channel of its own, so none hears another's traffic."""

import json
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import partial

import aiohttp

from benchmarks.speed.rig import Rig
from benchmarks.speed.timing import Answers, Contestant, Exchange, in_thread, new_question
from threadwise.app.runtime.tasks import background_tasks
from threadwise.domain.inputs.wire import Json


class Mattermost:
    def __init__(self, rig: Rig, agent_url: str, server: Json, http: aiohttp.ClientSession) -> None:
        self._rig = rig
        self._agent_url = agent_url
        self._server = server
        self._http = http
        self._channels: dict[str, str] = {}
        self.answers = Answers()

    @asynccontextmanager
    async def threadwise(
        self, name: str, bot: str = "bot", **tables: Json
    ) -> AsyncIterator[Contestant]:
        token = self._server["users"][bot]["token"]
        account = {"name": bot, "url": self._server["url"], "token": token, "allow": ["ann"]}
        await self._invite(bot)
        async with self._rig.threadwise(name, self._agent_url, mattermost=account, **tables) as run:
            yield Contestant(partial(self._ask, bot), run)

    @asynccontextmanager
    async def floor(self) -> AsyncIterator[Contestant]:
        url, token = self._server["url"], self._server["users"]["other"]["token"]
        await self._invite("other")
        async with self._rig.program("mattermost_floor", url, token, self._agent_url) as run:
            yield Contestant(partial(self._ask, "other"), run)

    async def listen(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        ann = self._server["users"]["ann"]["id"]
        async for frame in socket:
            event = frame.json()
            if event.get("event") == "posted":
                post = json.loads(event["data"]["post"])
                if post["user_id"] != ann and not post["type"]:
                    self.answers.hear(post["message"], post["id"], post["root_id"])

    async def _invite(self, bot: str) -> None:
        if bot not in self._channels:
            names = {"name": f"with-{bot}", "display_name": bot, "team_id": self._server["team_id"]}
            channel = self._channels[bot] = await self._create("channels", type="O", **names)
            user_id = self._server["users"][bot]["id"]
            await self._create(f"channels/{channel}/members", user_id=user_id)

    async def _ask(self, bot: str, root: str | None) -> Exchange:
        text, mark = new_question()
        self.answers.expect(mark)
        asked_at = time.perf_counter()
        question = await self._create(
            "posts", channel_id=self._channels[bot], root_id=root or "", message=f"@{bot} {text}"
        )
        return in_thread(Exchange(question, asked_at, await self.answers.to(mark)), root)

    async def _create(self, path: str, **body: str) -> str:
        async with self._http.post(path, json=body) as response:
            return (await response.json()).get("id", "")


@asynccontextmanager
async def mattermost(
    rig: Rig, agent_seconds: float = 0, bots: Sequence[str] = ("bot", "other")
) -> AsyncIterator[Mattermost]:
    async with (
        rig.agent(agent_seconds) as agent_url,
        rig.program("stand_in", *bots) as stand_in,
    ):
        server = json.loads(stand_in.announced)
        api = f"{server['url']}/api/v4/"
        login = {"Authorization": f"Bearer {server['users']['ann']['token']}"}
        async with (
            aiohttp.ClientSession(api, headers=login, raise_for_status=True) as http,
            http.ws_connect("websocket") as socket,
        ):
            platform = Mattermost(rig, agent_url, server, http)
            async with background_tasks(platform.listen(socket)):
                yield platform
            platform.answers.check()
