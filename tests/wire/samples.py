"""One gateway's day, and all that programs read of it. `as_released` runs on a0df553 too."""

import json
from base64 import b64encode
from collections import defaultdict
from contextlib import asynccontextmanager
from importlib import import_module

from aiohttp import web
from aiohttp.test_utils import TestServer as Server
from prometheus_client.parser import text_string_to_metric_families

from tests.email.office import ANN, BO
from tests.support.running import started
from tests.support.waiting import eventually
from tests.test_public_surface import MODULES
from threadwise import File, Gateway

FILE = {"name": "a.txt", "data": b64encode(b"a").decode(), "media_type": "text/plain"}
ATTACHED = File("a.txt", b"a", "text/plain")
TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", type(None): "null"}
TYPES |= dict.fromkeys((int, float), "number")
REPLIES = {
    "fail": [{"type": "nonsense"}],
    "ask": [
        {"type": "state", "value": {}},
        {"type": "later", "seconds": 3600, "note": "look"},
        {"type": "question", "text": "Go?", "options": ["yes", "no"]},
    ],
}


class Samples:
    """`kinds` has the JSON types that were seen at each place."""

    def __init__(self, site, cast, office):
        self.site, self.cast, self.office = site, cast, office
        self.kinds = defaultdict(set)

    def note(self, place, value):
        self.kinds[place].add(TYPES[type(value)])
        if isinstance(value, list):
            for item in value:
                self.note(f"{place}[]", item)
        elif isinstance(value, dict):
            for key, item in value.items():
                self.note(f"{place}.{key}", item)

    async def run(self, command, *arguments):
        result = await self.site.run(command, *arguments, "--json")
        reports = [json.loads(line) for line in result.out.splitlines()]
        assert reports, result
        for report in reports:
            self.note(f"{command} --json $", report)
        return reports[0]

    async def say(self, *arguments):
        return await self.site.settled(await self.cast.ann.say(*arguments))

    async def _agent(self, request):
        if "message" not in (turn := await request.json()):  # `check` asks too
            return web.Response(status=400)
        self.note("agent is given $", turn)
        lines = REPLIES.get(turn["message"]["text"], [{"type": "text", "text": "hello"}])
        return web.Response(text="\n".join(map(json.dumps, lines)))

    @asynccontextmanager
    async def _serving(self, **mail):
        (application := web.Application()).router.add_post("/", self._agent)
        async with Server(application) as server:
            self.tables = {
                "agent": {"kind": "http", "url": str(server.make_url("/"))},
                "mattermost": self.cast.table(ambient_channels=[self.channel]),
                "email": self.office.table(**mail),
            }
            self.site.configure(http=True, **self.tables)
            gateway = Gateway.from_config(self.site.config)
            async with started(gateway), self.site.client() as self.http:
                yield

    async def as_released(self):
        self.channel = await self.cast.channel()
        async with self._serving():
            first = await self._talk()
            await self._send(first)
            await self._go_wrong()
            await self._watch()
            await self.run("check")
        await self._try_other_settings()
        await self.run("retry")
        await self.run("retry", self.failed, "nothing")
        await self.run("forget", "--person", ANN, "--dry-run")
        for module in map(import_module, MODULES):
            for name in module.__all__:
                self.kinds[f"from {module.__name__} import {name}"].add(
                    "class" if isinstance(getattr(module, name), type) else "other"
                )

    async def _talk(self):
        at, office = self.cast.at, self.office
        await self.say(self.channel, "an aside")
        first = await self.say(self.channel, f"{at} one")
        await self.say(self.channel, "two", first["id"])
        await self.say(self.channel, f"{at} three")
        await self.site.settled(await self.cast.cy.say(self.channel, f"{at} a stranger"))
        answer = await office.ask(cc=BO, files=[ATTACHED])
        await office.ask(subject="Budget", cc=BO, answering=answer)
        await self.site.settled(ANN)
        await office.deliver(office.write(sender=BO, authentication_results="mx.example.org; none"))
        await self.site.settled(BO)
        for reference in (self.channel, ANN, BO):
            await self.run("why", reference)
        return first

    async def post(self, body, status):
        async with self.http.post("send", json=body) as response:
            report = await response.json()
            assert response.status == status, report
        self.note(f"POST /send gives {status} $", report)
        if status == 202:
            self.note("POST /send takes $", body)
        return report.get("id")

    async def _send(self, first):
        chat = {"text": "news", "account": "mattermost"}
        for body in (
            chat | {"to": self.channel, "key": "k", "files": [FILE | {"resend": True}]},
            chat | {"thread": first["id"]},
            chat | {"reply_to": first["id"]},
            {"text": "news", "session": first["session"]},
            {"text": "news", "account": "email", "to": BO, "subject": "News"},
        ):
            await self.site.settled(send := await self.post(body, 202))
            await self.run("why", send)
        await self.post({}, 400)
        await self.post(chat | {"to": "nowhere"}, 404)
        await self.run("send", "news", "--session", first["session"], "--wait", 30)

    async def _go_wrong(self):
        self.failed = (await self.say(self.channel, f"{self.cast.at} fail"))["id"]
        await self.run("why", self.failed)
        self.office.outgoing.rcpt_replies = {BO: ["450 Later"] * 100}
        await self.post({"text": "news", "account": "email", "to": BO}, 202)

        async def is_delayed():
            delayed = (await self.site.run("status", "--json")).json["delayed"]
            return delayed and delayed[0]["state"] == "waiting" and delayed

        self.note("status --json $.delayed", await eventually(is_delayed, 30))

    async def _watch(self):
        report = (await self.site.run("status", "--json")).json
        self.note("status --json $", report | {"delayed": []})  # it may be at a try just now
        async with self.http.get("healthz") as response:
            self.note("GET /healthz $", await response.json())
        async with self.http.get("metrics") as response:
            for family in text_string_to_metric_families(await response.text()):
                for sample in family.samples:
                    labels = ",".join(sorted(sample.labels))
                    self.kinds[f"metric {sample.name}{{{labels}}}"].add(family.type)

    async def _try_other_settings(self):
        directory = self.site.directory
        chat = self.tables["mattermost"] | {"auto_thread": False, "allow": ["*"]}
        self.site.configure(mattermost=chat, email=self.office.table(session_keying="subject"))
        await self.run("replay")
        self.site.configure(mattermost=chat | {"auto_thread": True}, email=self.office.table())
        (directory / "a.eml").write_bytes(self.office.write(cc=BO, files=[ATTACHED]))
        post = {
            "id": "p",
            "channel_id": "c",
            "user_id": "u",
            "message": f"{self.cast.at} hi",
            "create_at": 1,
        }
        (directory / "a.json").write_text(json.dumps({"order": ["p"], "posts": {"p": post}}))
        await self.run("explain", directory / "a.eml")
        await self.run("explain", directory / "a.json", "--bot", self.cast.bot.username)

    async def since_the_release(self):
        self.office.outgoing.rcpt_replies = {}
        async with self._serving(review="drafts"):
            await self.site.settled(self.failed)
            chat = await self.cast.ann.direct_chat_with(self.cast.bot)
            asked = await self.say(chat, "ask")
            await self.run("why", asked["id"])
            await self.say(chat, "yes")
            await self.post(
                {"text": "later", "session": asked["session"], "at": "2999-01-01T00:00Z"}, 202
            )
            await self.office.deliver(self.office.write(subject="Drafted"))

            async def has_draft():
                return (await self.site.run("status", "--json")).json["drafts"]

            await eventually(has_draft, 30)
            await self.run("pause", asked["session"], "--note", "mine")
            for reference in (chat, ANN):
                await self.run("why", reference)
            await self._watch()
            await self.run("resume", asked["session"])
        self.site.configure(mattermost=self.cast.table(name="work"))
        await self.run("rename", "mattermost", "work")
        await self._complain("why", "nothing")
        self.site.config.write_text("[nonsense]")
        await self._complain("status")

    async def _complain(self, *arguments):
        for line in (await self.site.run(*arguments, "--json")).err.splitlines():
            self.note("standard error with --json $", json.loads(line))
