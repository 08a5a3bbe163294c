"""A room, plain or encrypted, with the bot and two people who read it through matrix-nio."""

import asyncio
from contextlib import asynccontextmanager

from tests.matrix.people import PASSWORD, bodies
from tests.matrix.reader import ENCRYPTION, as_shown
from tests.support.running import serving
from tests.support.waiting import eventually


class Stage:
    def __init__(self, cast, directory, encrypted):
        self.cast, self.directory, self.encrypted = cast, directory, encrypted
        self.ann, self.bo, self.room = cast.ann, cast.bo, None

    @asynccontextmanager
    async def bot(self, agent, **settings):
        account = self.cast.account(password=PASSWORD, encryption=self.encrypted, **settings)
        async with serving(agent, account, store=self.directory) as gateway:
            self.room = self.room or await self.ann.room_with_bot(
                self.bo, initial_state=[ENCRYPTION] * self.encrypted
            )
            yield gateway
        kinds = {event["type"] for event in await self.ann.on_the_wire(self.room)}
        assert kinds - {"m.reaction"} == {
            "m.room.encrypted" if self.encrypted else "m.room.message"
        }

    async def shown(self, count, last=None):
        async def enough():
            events = as_shown(await self.ann.from_bot(self.room))
            return len(events) >= count and (last is None or bodies(events)[-1] == last) and events

        return await eventually(enough)

    async def in_a_thread(self, text):
        root = await self.bo.say(self.room, "root")
        return root, await self.ann.say(self.room, text, mention=True, thread=root)


def gated():
    """An agent that says whatever is put into the queue, until None."""
    queue = asyncio.Queue()

    async def agent(turn):
        while (text := await queue.get()) is not None:
            yield text

    return agent, lambda *texts: [queue.put_nowait(text) for text in texts]
