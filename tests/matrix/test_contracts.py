import pytest

from tests.matrix.people import relation
from tests.matrix.reader import as_shown
from threadwise.testing.contracts import ConversationContract, TransportContract


class MatrixPeer:
    def __init__(self, cast, room):
        self.account, self._ann, self._room = cast.account(), cast.ann, room

    async def say(self, text, thread=None):
        return await self._ann.say(self._room, text, mention=True, thread=thread)

    async def answers(self):
        return [
            (relation(e)[0], e["content"]["body"])
            for e in as_shown(await self._ann.from_bot(self._room))
        ]


class TestSynapse(TransportContract, ConversationContract):
    @pytest.fixture
    async def peer(self, cast):
        room = await cast.ann.create_room(cast.bo)
        await cast.bot.client.join(room)
        return MatrixPeer(cast, room)
