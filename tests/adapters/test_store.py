import sqlite3
from contextlib import closing

import pytest

from threadwise.adapters.clock import SystemClock
from threadwise.adapters.store.sql import SqlStore
from threadwise.adapters.store.sqlite import SqliteFile
from threadwise.domain.conversation.turn import Conversation, Message
from threadwise.domain.routing.effects import Ask, Request, Routed
from threadwise.domain.routing.verdict import answer
from threadwise.ports.store import Ended, StoreError
from threadwise.testing import MemoryStore
from threadwise.testing.contracts import StoreContract


def store_in(directory):
    return SqlStore(SqliteFile(directory, SystemClock()), history_length=10)


@pytest.fixture
async def store(tmp_path):
    store = store_in(tmp_path / "state")
    await store.open()
    yield store
    await store.close()


def asking(message_id, session="s", files=()):
    request = Request(
        conversation=Conversation(id="c", title="", kind="direct"),
        message=Message(id=message_id, sender="ann", sender_name="Ann", text="hi", files=files),
    )
    ask = Ask(session=session, address={"to": "c"}, request=request)
    return lambda memory: Routed(
        id=message_id, sender="ann", channel="c", decision=answer("direct"), effects=(ask,)
    )


async def claimed(store):
    return list((await store.claim(["a"], 10)).jobs)


class TestSqlite(StoreContract):
    pass


class TestMemory(StoreContract):
    @pytest.fixture
    async def store(self):
        store = MemoryStore()
        await store.open()
        return store


async def test_a_failed_turn_keeps_its_request(store, tmp_path):
    await store.ingest("a", "bot", [asking("1")], {})
    await store.advance(*await claimed(store), Ended("failed", "boom"))
    with closing(sqlite3.connect(tmp_path / "state/state.db")) as database:
        ((state, error, request),) = database.execute("SELECT state, error, request FROM jobs")
    assert (state, error) == ("failed", "boom")
    assert '"text":"hi"' in request


async def test_state_is_readable_by_its_owner_only(store, tmp_path):
    paths = [tmp_path / "state", *(tmp_path / "state").iterdir()]
    assert {path.stat().st_mode & 0o077 for path in paths} == {0}


async def test_a_second_gateway_on_the_same_state_is_refused(store, tmp_path):
    with pytest.raises(StoreError, match="another threadwise is running"):
        await store_in(tmp_path / "state").open()


async def test_state_from_a_newer_version_is_refused_untouched(tmp_path):
    with closing(sqlite3.connect(tmp_path / "state.db")) as database:
        database.executescript(
            "CREATE TABLE schema_version (version); INSERT INTO schema_version VALUES (99)"
        )
    before = (tmp_path / "state.db").read_bytes()
    with pytest.raises(StoreError, match="format 99, from a newer threadwise"):
        await store_in(tmp_path).open()
    assert (tmp_path / "state.db").read_bytes() == before
