"""People on a Mattermost server, through its REST API alone."""

from uuid import uuid4

import aiohttp

from tests.support.waiting import eventually
from threadwise import MattermostAccount


class Person:
    def __init__(self, http, token):
        self._http, self.token = http, token

    async def call(self, method, path, body=None, **options):
        headers = {"Authorization": f"Bearer {self.token}"}
        async with self._http.request(
            method, path, json=body, headers=headers, **options
        ) as response:
            assert response.ok, await response.text()
            return await (
                response.json() if response.content_type == "application/json" else response.read()
            )

    async def channel_with(self, *guests, kind="O"):
        (team, *_), name = await self.call("GET", "users/me/teams"), f"test-{uuid4().hex[:8]}"
        channel = await self.call(
            "POST",
            "channels",
            {"team_id": team["id"], "name": name, "display_name": name, "type": kind},
        )
        for guest in guests:
            await self.call("POST", f"channels/{channel['id']}/members", {"user_id": guest.id})
        return channel["id"]

    async def direct_chat_with(self, other):
        return (await self.call("POST", "channels/direct", [self.id, other.id]))["id"]

    async def say(self, channel, text, thread="", files=()):
        file_ids = [
            (
                await self.call(
                    "POST",
                    "files",
                    data=file.data,
                    params={"channel_id": channel, "filename": file.name},
                )
            )["file_infos"][0]["id"]
            for file in files
        ]
        post = {"channel_id": channel, "message": text, "root_id": thread, "file_ids": file_ids}
        return (await self.call("POST", "posts", post))["id"]

    async def react(self, post, name):
        await self.call(
            "POST", "reactions", {"user_id": self.id, "post_id": post, "emoji_name": name}
        )

    async def posts(self, channel):
        """The person's own, oldest first, made since the test began."""
        posts = []
        for page in range(100):
            listing = await self.call(
                "GET", f"channels/{channel}/posts", params={"page": page, "per_page": 200}
            )
            posts += [listing["posts"][post_id] for post_id in listing["order"]]
            if len(listing["order"]) < 200:
                break
        return [
            p
            for p in reversed(posts)
            if p["user_id"] == self.id and not p["type"] and p["id"] not in self.old
        ]

    async def has_posted(self, channel, count):
        async def enough():
            posts = await self.posts(channel)
            return len(posts) >= count and posts

        return await eventually(enough)


class Cast:
    def __init__(self, url, tokens, *, tls=True):
        self.url, self._tokens, self._tls = url, tokens, tls

    async def __aenter__(self):
        connector = aiohttp.TCPConnector(ssl=self._tls, force_close=True)
        self.http = aiohttp.ClientSession(f"{self.url.rstrip('/')}/api/v4/", connector=connector)
        self.bot, self.ann, self.bo, self.cy = [await self.person(token) for token in self._tokens]
        # On a real server the direct chat outlives a test.
        self.bot.old = {
            post["id"] for post in await self.bot.posts(await self.ann.direct_chat_with(self.bot))
        }
        self.at = f"@{self.bot.username}"
        return self

    async def __aexit__(self, *_):
        await self.http.close()

    async def person(self, token):
        person = Person(self.http, token)
        me = await person.call("GET", "users/me")
        person.id, person.username, person.old = me["id"], me["username"], set()
        return person

    async def channel(self, **options):
        return await self.ann.channel_with(self.bot, self.bo, self.cy, **options)

    def table(self, **settings):
        return {
            "url": self.url,
            "token": self.bot.token,
            "allow": [self.ann.username, self.bo.id],
            **settings,
        }

    def account(self, **settings):
        return MattermostAccount(**self.table(**settings))


def stand_in_cast(server, **options):
    users = [server.add_user(name, bot=name == "bot") for name in ("bot", "ann", "bo", "cy")]
    cast = Cast(server.url, [user.token for user in users], **options)
    cast.server, cast.users = server, users
    return cast


def messages(posts):
    return [post["message"] for post in posts]
