"""Programs that users wrote against a release keep working. Those in a0df553/ are never edited."""

import asyncio
from contextlib import asynccontextmanager
from hashlib import sha256
from importlib import import_module
from pathlib import Path
from uuid import uuid4

import pytest

from tests.released.a0df553.dict_store import DictStore
from tests.released.a0df553.spool import SpoolAccount, append_line, read_lines
from tests.support.agents import texts
from tests.support.running import serving
from tests.support.waiting import eventually
from threadwise import File, Limits
from threadwise.testing import FakeClock, MemoryAccount
from threadwise.testing.contracts import ConversationContract, StoreContract, TransportContract

FROZEN = {
    "a0df553/dict_store.py": "57c6c44970dfe175",
    "a0df553/spool.py": "0c0b663d4379d66b",
}
IMPORT_PATHS = {
    "ports.store": """Answered Change Claimable Claims Ended Ending Job LeaseLost Postponed Renewal
        Stepped Store StoreError LEASE_SECONDS MAX_WAITING RENEWAL_SECONDS""",
    "ports.transport": """Account AccountRefused Archive Batch Presence Rules Transport
        TransportError Vault""",
    "domain.routing": """Amend Ask Bounce Destination Effect Fold Json Memory Note Observe RemoteFile
        Request Reset Retract Routed Say Stop Target UnknownTarget Updates""",
    "domain.steps": "Action Delivered Envelope NotSent Outcome Rejected Step Unknown",
    "domain.answer": "Answer BadOutput extend joined",
    "domain.turn": "Context Conversation File HistoryEntry Message Notice Turn",
    "domain.layout": "ChatLayout Layout LetterLayout Part PartKind",
    "domain.verdict": "Decision Reason Verdict answer ignore observe",
}


@pytest.mark.parametrize("name", FROZEN)
def test_the_program_is_unchanged(name):
    source = (Path(__file__).parent / name).read_text("utf-8")
    assert sha256(source.encode()).hexdigest()[:16] == FROZEN[name]


@pytest.mark.parametrize("path", IMPORT_PATHS)
def test_a_released_import_path_works(path):
    module = import_module(f"threadwise.{path}")
    assert [name for name in IMPORT_PATHS[path].split() if not hasattr(module, name)] == []


class TestDictStore(StoreContract):
    @pytest.fixture
    def store(self):
        return DictStore()


class SpoolPeer:
    def __init__(self, directory):
        self.account = SpoolAccount(directory=directory, allow=["ann"], poll_seconds=0.01)

    async def say(self, text, thread=None):
        line = {"id": uuid4().hex, "sender": "ann", "text": text, "thread": thread, "mention": True}
        append_line(self.account.directory / "inbox.jsonl", line)
        return line["id"]

    async def answers(self):
        lines, _ = read_lines(self.account.directory / "outbox.jsonl")
        latest = {line["id"]: line for line in lines}.values()
        return [(line["thread"], line["text"]) for line in latest if line["action"] != "delete"]


class TestSpool(TransportContract, ConversationContract):
    @pytest.fixture
    def peer(self, tmp_path):
        return SpoolPeer(tmp_path)


async def recall(turn):
    match turn.message.text:
        case "fail":
            raise RuntimeError("as asked")
        case "hang":
            await asyncio.Future()
    yield " ".join([*(e.text for e in turn.history if e.role == "user"), turn.message.text])


async def test_the_two_serve_a_gateway_together(tmp_path):
    peer = SpoolPeer(tmp_path)
    async with serving(recall, peer.account, store=DictStore()):
        root = await peer.say("one")
        await peer.say("two", root)
        await eventually(lambda: len(read_lines(tmp_path / "outbox.jsonl")[0]) == 2)
    assert await peer.answers() == [(root, "one"), (root, "one two")]


@pytest.mark.parametrize("platform", ["matrix", "mattermost", "email"])
def test_the_store_serves_a_whole_conversation(platform):
    clock, account = FakeClock(), MemoryAccount(platform)
    store = DictStore(clock.now)

    @asynccontextmanager
    async def running():
        async with serving(recall, account, store=store, clock=clock, limits=Limits()) as gateway:
            yield gateway

    async def say(text, **options):
        post = account.say("ann", text, mention=True, **options)
        await asyncio.sleep(20)
        return post

    async def conversation():
        async with running():
            root = await say("one", files=[File("a.txt", b"a")])
            for text in ("fail", "hang", "!stop", "!reset"):
                await say(text, thread=root)
        await say("two", thread=root)
        async with running() as gateway:
            await say("three", thread=root)
            (session,) = store.state.history
            await gateway.send("news", session=session)
            await asyncio.sleep(20)
        return root

    root = clock.run(conversation())
    assert texts(account.sent) == [
        *("one", "Sorry, I could not answer that.", "Halted.", "Forgotten."),
        *("two", "two three", "news"),
    ]
    assert {post.thread for post in account.sent} == {root.id}
