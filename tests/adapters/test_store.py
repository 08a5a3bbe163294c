import sqlite3
from contextlib import closing

import pytest

from threadwise.adapters.clock import SystemClock
from threadwise.adapters.store.sql import SqlStore
from threadwise.adapters.store.sqlite import SqliteFile
from threadwise.domain.answer import Answer
from threadwise.domain.routing import Ask, Request, Routed
from threadwise.domain.turn import Conversation, File, Message
from threadwise.domain.verdict import answer
from threadwise.ports.store import LeaseLost, StoreError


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


async def test_messages_and_their_cursor_commit_together_or_not_at_all(store):
    def broken(memory):
        raise OSError

    await store.ingest("a", "bot", [], {"at": 1})
    with pytest.raises(OSError):  # noqa: PT011
        await store.ingest("a", "bot", [asking("1"), broken], {"at": 2})
    assert (await store.cursor("a"), await claimed(store)) == ({"at": 1}, [])


async def test_a_message_is_queued_once(store):
    assert len(await store.ingest("a", "bot", [asking("1"), asking("1")], {})) == 1
    await store.finish(*await claimed(store), "done")
    assert await store.ingest("a", "bot", [asking("1")], {}) == []
    assert await claimed(store) == []


async def test_only_the_first_job_of_a_session_can_be_claimed(store):
    await store.ingest("a", "bot", [asking("1"), asking("2"), asking("3", session="other")], {})
    first, other = await claimed(store)
    assert (first.message_id, other.message_id, await claimed(store)) == ("1", "3", [])
    await store.finish(first, "done")
    assert [job.message_id for job in await claimed(store)] == ["2"]


async def test_a_job_that_was_claimed_again_refuses_its_old_holder(store):
    await store.ingest("a", "bot", [asking("1")], {})
    (old,) = await claimed(store)
    await store.postpone(old, 0)
    (new,) = await claimed(store)
    with pytest.raises(LeaseLost):
        await store.save_answer(old, Answer(text="late"), [])
    assert new.attempt == 2


async def test_files_come_back_whole(store):
    files = (File("a.bin", bytes(range(256))), File("empty", b""))
    await store.ingest("a", "bot", [asking("1", files=files)], {})
    (job,) = await claimed(store)
    assert job.request.message.files == files


async def test_a_failed_turn_keeps_its_request(store, tmp_path):
    await store.ingest("a", "bot", [asking("1")], {})
    await store.finish(*await claimed(store), "failed", "boom")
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
