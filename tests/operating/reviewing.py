"""A mailbox whose answers are reviewed in a channel, and an operator who watches."""

from contextlib import asynccontextmanager

from tests.support.waiting import eventually
from threadwise import File

REPORT = File("report.txt", b"figures", "text/plain")


class Writer:
    def __init__(self):
        self.turns, self.is_broken = [], False

    async def __call__(self, turn):
        self.turns.append(turn)
        if self.is_broken:
            raise RuntimeError("out of order")
        yield f"draft {len(self.turns)} <b>"
        yield REPORT


class Desk:
    def __init__(self, site, office, cast, channel):
        self.site, self.office, self.cast, self.channel = site, office, cast, channel
        self.agent, self.mails = Writer(), office.outgoing.mails
        self.seen = set()

    async def drafts(self):
        return (await self.site.run("status", "--json")).json["drafts"]

    async def shown(self):
        """The draft that has come, once it can be decided in its `thread`."""

        async def probe():
            posts = await self.cast.bot.posts(self.channel)
            asking = [post for post in posts if post["message"].endswith("for a new draft.")]
            asking = [post for post in asking if post["message"].startswith("Reply")]
            drafts = await self.drafts()
            is_there = 0 < len(drafts) == len(asking) and drafts[-1]["id"] not in self.seen
            return is_there and drafts[-1] | {"thread": asking[-1]["root_id"]}

        draft = await eventually(probe, 30)
        self.seen.add(draft["id"])
        return draft

    async def write(self, text="hello", **options):
        await self.office.deliver(self.office.write(text, **options))
        return await self.shown()

    async def reply(self, draft, text, by=None):
        said = await (by or self.cast.bo).say(self.channel, text, draft["thread"])
        return await self.site.settled(said)

    async def job(self, draft):
        (message,) = (await self.site.report("why", draft["id"]))["messages"]
        return next(job for job in message["jobs"] if job["id"] == draft["id"])


@asynccontextmanager
async def reviewing(site, office, cast, **settings):
    desk = Desk(site, office, cast, await cast.channel())
    where = {"review": "chat", "review_account": "mattermost", "review_channel": desk.channel}
    email = office.table(**where | settings)
    async with site.serving(desk.agent, email=email, mattermost=cast.table(), http=True):
        yield desk
