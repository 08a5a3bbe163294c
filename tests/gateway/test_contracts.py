import pytest

from threadwise.testing import MemoryAccount
from threadwise.testing.contracts import ConversationContract, TransportContract


class MemoryPeer:
    def __init__(self, platform):
        self.account, self._posts = MemoryAccount(platform), {}

    async def say(self, text, thread=None):
        post = self.account.say("ann", text, mention=True, thread=self._posts.get(thread))
        self._posts[post.id] = post
        return post.id

    async def answers(self):
        return [(post.thread, post.text) for post in self.account.sent]


class TestMemory(TransportContract, ConversationContract):
    @pytest.fixture(params=["matrix", "mattermost", "email"])
    def peer(self, request):
        return MemoryPeer(request.param)
