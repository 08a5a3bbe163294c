import asyncio

import pytest

from threadwise.testing.contracts import ConversationContract, TransportContract


class MattermostPeer:
    def __init__(self, cast, channel):
        self.account, self._cast, self._channel = cast.account(), cast, channel

    async def say(self, text, thread=None):
        await asyncio.sleep(0.002)  # the server keeps no order within one millisecond
        return await self._cast.ann.say(self._channel, f"{self._cast.at} {text}", thread or "")

    async def answers(self):
        return [
            (post["root_id"], post["message"]) for post in await self._cast.bot.posts(self._channel)
        ]


class TestMattermost(TransportContract, ConversationContract):
    @pytest.fixture
    async def peer(self, cast):
        return MattermostPeer(cast, await cast.channel())
