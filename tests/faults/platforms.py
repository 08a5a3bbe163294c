"""Each platform's servers, its people, and what can go wrong with it.

The gateway reaches every server through a proxy. People reach it directly, and wait while it restarts.
"""

import asyncio
from contextlib import AsyncExitStack
from urllib.parse import urlsplit
from uuid import uuid4

from tests.email.office import PASSWORD, Office, Outgoing, text
from tests.faults.tally import MESSAGE_LENGTH, Lane, Seen
from tests.matrix.people import Cast
from tests.mattermost.people import stand_in_cast
from tests.support.dovecot import Dovecot
from tests.support.proxy import Proxy
from threadwise.testing.servers.mail import Certificates, smtp_server
from threadwise.testing.servers.mattermost import MattermostStandIn
from threadwise.testing.servers.synapse import Synapse

THREADS = 5
HANG_SECONDS = 8


async def restart(server):
    await asyncio.to_thread(server.stop)
    await asyncio.sleep(1)
    await asyncio.to_thread(server.start)


async def hang(proxy):
    with proxy.hanging():
        await asyncio.sleep(HANG_SECONDS)


class Platform:
    def __init__(self):
        self.lanes = []
        self.is_up = asyncio.Lock()

    def add_lane(self, author, *place):
        self.lanes.append(Lane(f"{self.name}{len(self.lanes)}", author, place))


class Chat(Platform):
    async def add_lanes(self, direct_chats, channels):
        for author, chat in direct_chats:
            self.add_lane(author, chat, "")
        for channel in channels:
            for author in ([self.cast.ann, self.cast.bo] * THREADS)[:THREADS]:
                self.add_lane(author, channel, await author.say(channel, "a topic"))

    def channels(self):
        return {lane.place[0]: lane.author for lane in self.lanes}

    async def cut(self):
        self.proxy.cut()

    async def hang(self):
        await hang(self.proxy)


class Matrix(Chat):
    name = "matrix"

    async def start(self, stack, directory):
        self.server = stack.enter_context(Synapse(directory / "synapse"))
        self.cast = await stack.enter_async_context(Cast(self.server.url))
        self.proxy = await stack.enter_async_context(Proxy(urlsplit(self.server.url).port))
        url = f"http://127.0.0.1:{self.proxy.port}"
        return self.cast.table(homeserver=url, max_message_length=MESSAGE_LENGTH)

    async def gather(self):
        ann, bo = self.cast.ann, self.cast.bo
        await self.add_lanes(
            [(person, await person.room_with_bot()) for person in (ann, bo)],
            [await ann.room_with_bot(bo) for _ in range(2)],
        )

    async def say(self, lane, words):
        room, root = lane.place
        return await lane.author.say(room, words, mention=bool(root), thread=root)

    async def restart(self):
        async with self.is_up:
            self.server.process.kill()
            await restart(self.server)

    async def lose_a_response(self):
        self.proxy.lose_response_to = b"/send/m.room.message/"

    def responses_lost(self):
        return self.proxy.lost

    async def seen(self):
        shown = {}
        for room, member in self.channels().items():
            for event in await member.from_bot(room):
                content = event["content"]
                relation = content.get("m.relates_to", {})
                if relation.get("rel_type") == "m.replace":
                    if old := shown.get(relation["event_id"]):
                        shown[relation["event_id"]] = Seen(
                            old.place, content["m.new_content"]["body"]
                        )
                elif "body" in content:  # a redacted message has none
                    place = (room, relation.get("event_id", ""))
                    shown[event["event_id"]] = Seen(place, content["body"])
        return list(shown.values())


class Mattermost(Chat):
    name = "mattermost"

    async def start(self, stack, directory):
        self.server = await stack.enter_async_context(MattermostStandIn())
        self.cast = await stack.enter_async_context(stand_in_cast(self.server))
        self.proxy = await stack.enter_async_context(Proxy(urlsplit(self.server.url).port))
        url = f"http://127.0.0.1:{self.proxy.port}"
        return self.cast.table(url=url, max_message_length=MESSAGE_LENGTH)

    async def gather(self):
        cast = self.cast
        await self.add_lanes(
            [(person, await person.direct_chat_with(cast.bot)) for person in (cast.ann, cast.bo)],
            [await cast.channel() for _ in range(2)],
        )

    async def say(self, lane, words):
        channel, root = lane.place
        return await lane.author.say(channel, f"{self.cast.at} {words}" if root else words, root)

    async def restart(self):
        async with self.is_up:
            await self.server.restart(down_seconds=1)

    async def lose_a_response(self):
        self.proxy.lose_response_to = b"POST /api/v4/posts "

    def responses_lost(self):
        return self.proxy.lost

    async def seen(self):
        return [
            Seen((channel, post["root_id"]), post["message"])
            for channel in self.channels()
            for post in await self.cast.bot.posts(channel)
        ]


class Email(Platform):
    name = "email"

    async def start(self, stack, directory):
        certificates = Certificates(directory)
        self.dovecot = stack.enter_context(Dovecot(certificates, PASSWORD))
        self.office = Office("bot@example.org", self.dovecot.tls_port, 0, Outgoing(), certificates)
        self.smtp = await stack.enter_async_context(AsyncExitStack())
        self.imap_proxy = await stack.enter_async_context(Proxy(self.dovecot.tls_port))
        self.smtp_proxy = await stack.enter_async_context(Proxy(await self._start_smtp()))
        self.hang_ups = self.hangs = 0
        return self.office.table(
            imap_url=f"imaps://127.0.0.1:{self.imap_proxy.port}",
            smtp_url=f"smtps://127.0.0.1:{self.smtp_proxy.port}",
            recheck_seconds=120,
            max_answers_per_hour=10_000,
        )

    async def _start_smtp(self):
        tls = self.office.certificates.for_server
        return await self.smtp.enter_async_context(
            smtp_server(self.office.outgoing, PASSWORD, tls=tls)
        )

    async def gather(self):
        """Two threads for each sender, all under one subject."""
        for number in range(12):
            sender = f"person{number // 2}@example.org"
            self.add_lane(sender, (sender,), f"<{uuid4().hex}@example.org>")

    async def say(self, lane, words):
        earlier = [question.id for question in lane.asked]
        id_ = f"<{uuid4().hex}@example.org>" if earlier else lane.place[1]
        headers = {"in_reply_to": earlier[-1], "references": " ".join(earlier)} if earlier else {}
        await self.office.deliver(
            self.office.write(words, sender=lane.author, message_id=id_, **headers)
        )
        return id_

    async def restart(self):
        async with self.is_up:
            await self.smtp.aclose()
            self.smtp_proxy.cut()
            await restart(self.dovecot)
            self.smtp_proxy.target = await self._start_smtp()

    async def cut(self):
        self.imap_proxy.cut()
        self.smtp_proxy.cut()

    async def hang(self):
        """SMTP and IMAP in turn."""
        self.hangs += 1
        await hang(self.smtp_proxy if self.hangs % 2 else self.imap_proxy)

    async def lose_a_response(self):
        self.hang_ups += 1
        self.office.outgoing.data_replies.append("hang up")

    def responses_lost(self):
        return self.hang_ups - len(self.office.outgoing.data_replies)

    async def seen(self):
        """Copies count once if they have the same Message-ID, place and text."""
        distinct = {
            (
                str(mail["Message-ID"]),
                Seen(
                    (tuple(mail.recipients), mail["References"].split()[0]),
                    text(mail),
                    mail["In-Reply-To"].strip(),
                ),
            ): None
            for mail in self.office.outgoing.mails
        }
        self.resent = len(self.office.outgoing.mails) - len(distinct)
        return [seen for _, seen in distinct]
