"""People on a homeserver, through matrix-nio: a client that shares no code with the adapter."""

import asyncio
from uuid import uuid4

import nio

from tests.support.waiting import eventually
from threadwise import MatrixAccount

PASSWORD = "correct-horse-battery"


class Person:
    def __init__(self, client, bot_id):
        self.client, self.id, self._bot_id = client, client.user_id, bot_id

    async def create_room(self, *guests, with_bot=True, **options):
        invited = [guest.id for guest in guests] + [self._bot_id] * with_bot
        room = (await self.client.room_create(invite=invited, **options)).room_id
        for guest in guests:
            await guest.client.join(room)
        return room

    async def room_with_bot(self, *guests, **options):
        room = await self.create_room(*guests, **options)
        await eventually(lambda: self.sees_bot_as(room, "join"))
        return room

    async def sees_bot_as(self, room, membership):
        state = await self.client.room_get_state_event(room, "m.room.member", self._bot_id)
        return state.content.get("membership") == membership

    async def say(self, room, text, *, mention=False, thread=None, reply_to=None, **content):
        content = {
            "msgtype": "m.text",
            "body": text,
            "m.mentions": {"user_ids": [self._bot_id] * mention},
            **content,
        }
        relation = {"m.in_reply_to": {"event_id": reply_to}} if reply_to else {}
        relation |= {"rel_type": "m.thread", "event_id": thread} if thread else {}
        content |= {"m.relates_to": relation} if relation else {}
        return (
            await self.client.room_send(
                room, "m.room.message", content, ignore_unverified_devices=True
            )
        ).event_id

    async def react(self, room, event_id, emoji):
        relation = {"rel_type": "m.annotation", "event_id": event_id, "key": emoji}
        sent = await self.client.room_send(room, "m.reaction", {"m.relates_to": relation})
        return sent.event_id

    async def edit(self, room, event_id, text):
        new = {"msgtype": "m.text", "body": text, "m.mentions": {"user_ids": [self._bot_id]}}
        relation = {"rel_type": "m.replace", "event_id": event_id}
        await self.say(room, f"* {text}", **{"m.new_content": new, "m.relates_to": relation})

    async def from_bot(self, room):
        """The bot's messages and edits, oldest first, as the server has them."""
        page = await self.client.room_messages(
            room, limit=1000, message_filter={"senders": [self._bot_id]}
        )
        return [
            event.source
            for event in reversed(page.chunk)
            if event.source["type"] != "m.room.member"
        ]

    async def answers(self, room, count):
        async def arrived():
            events = await self.from_bot(room)
            # Asking without a pause takes the server's one thread from the bot.
            await asyncio.sleep(min(max(count - len(events) - 1, 0) / 20, 1))
            return len(events) >= count and events

        return await eventually(arrived, seconds=120)


class Cast:
    """A bot and people of their own for one test."""

    def __init__(self, url):
        self.url, self._suffix, self._clients = url, uuid4().hex[:6], []
        self.bot_id = f"@bot{self._suffix}:localhost"

    async def person(self, name, **options):
        client = nio.AsyncClient(self.url, **options)
        self._clients.append(client)
        assert isinstance(
            await client.register(name + self._suffix, PASSWORD), nio.RegisterResponse
        )
        await client.set_displayname(name.title())
        return Person(client, self.bot_id)

    async def __aenter__(self):
        self.bot, self.ann, self.bo = [await self.person(name) for name in ("bot", "ann", "bo")]
        return self

    async def __aexit__(self, *_):
        for client in self._clients:
            await client.close()

    def table(self, **settings):
        login = {} if "password" in settings else {"access_token": self.bot.client.access_token}
        return {
            "homeserver": self.url,
            "user_id": self.bot_id,
            "allow": [self.ann.id, self.bo.id],
            **login,
            **settings,
        }

    def account(self, **settings):
        return MatrixAccount(**self.table(**settings))


def bodies(events):
    return [event["content"]["body"] for event in events]


def relation(event):
    """(thread root, m.in_reply_to, is_falling_back)"""
    relates_to = event["content"].get("m.relates_to", {})
    return (
        relates_to.get("event_id"),
        relates_to.get("m.in_reply_to", {}).get("event_id"),
        relates_to.get("is_falling_back"),
    )
