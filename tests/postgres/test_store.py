import asyncio
from itertools import product

import psycopg
import pytest

from tests.adapters.test_store import asking
from tests.support.agents import echo, texts
from tests.support.running import serving
from tests.support.waiting import eventually
from threadwise import ConfigError, Gateway
from threadwise.adapters.clock import SystemClock
from threadwise.adapters.store import retention
from threadwise.adapters.store.settings import StoreSettings
from threadwise.adapters.store.sql import SqlStore
from threadwise.ports.store import LeaseLost, StoreError
from threadwise.testing import MemoryAccount
from threadwise.testing.contracts import StoreContract


def store_at(url):
    return SqlStore(StoreSettings(url=url).database(SystemClock()), history_length=10)


@pytest.fixture
async def store(url):
    store = store_at(url)
    await store.open()
    yield store
    await store.close()


class TestPostgres(StoreContract):
    pass


async def test_several_can_migrate_at_once(url):
    stores = [store_at(url) for _ in range(4)]
    await asyncio.gather(*(store.open() for store in stores))
    await asyncio.gather(*(store.close() for store in stores))
    with psycopg.connect(url) as connection:
        versions = connection.execute("SELECT version FROM schema_version").fetchall()
        assert versions == [(1,), (2,), (3,)]


async def test_only_the_holder_of_a_seat_ingests_and_writes_for_a_single_writer(store, url):
    other = store_at(url)
    await other.open()
    assert (await store.take_seat("a"), await other.take_seat("a")) == (True, False)
    for write in (other.ingest("a", "bot", [], {}), other.save("a", "olm", 1, seated=True)):
        with pytest.raises(LeaseLost):
            await write
    await store.leave_seats()
    assert await other.take_seat("a")
    await other.close()


async def test_context_edits_folds_and_the_longest_ids_work_on_postgres(url):
    async def tell(turn):
        return " ".join(texts(turn.context)) or "nothing"

    chat, mail = (
        MemoryAccount("matrix", ambient_channels="general"),
        MemoryAccount("email", session_keying="subject", fold_window_seconds=0.5),
    )
    async with serving(tell, chat, mail, store=url) as gateway:
        chat.say("ann", "one")
        chat.say("bo", "so?", mention=True)
        asked = mail.say("ann", "hi", subject="".join(map(chr, range(0x4E00, 0x5100))))
        await eventually(lambda: chat.sent and mail.sent)
        for part in "ab":
            await gateway.send(part, account="email", thread=asked.id)
    assert (texts(chat.sent), texts(mail.sent)) == (["one"], ["nothing", "a\n\nb"])


async def test_an_unreachable_store_stops_intake_and_work_resumes_by_itself(postgres, url, caplog):
    account = MemoryAccount("matrix")
    async with serving(echo, account, store=url):
        await asyncio.to_thread(postgres.stop)
        try:
            account.say("ann", "hi", direct=True)
            await eventually(lambda: "the store cannot be used" in caplog.text)
            assert account.sent == []
        finally:
            await asyncio.to_thread(postgres.start)
        assert texts(await eventually(lambda: account.sent)) == ["re: hi"]


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://bot:hunter2@127.0.0.1:1/x?sslmode=maybe",
        "postgresql://bot:a@hunter2@127.0.0.1/x",
        "postgresql://bot:hunter2%@127.0.0.1/x",
    ],
)
async def test_a_bad_url_is_an_error_without_its_password(url):
    with pytest.raises((StoreError, ConfigError)) as caught:
        await Gateway(agent=echo, accounts=[MemoryAccount("matrix")], store=url).serve()
    assert "hunter2" not in str(caught.value)


async def test_expiry_reaches_every_page(store, url, monkeypatch):
    monkeypatch.setattr(retention, "PAGE_ROWS", 2)
    for account, key in product("aB", ["", "x", "X", "é", "x/1"]):
        await store.save(account, key, 1, expires=key != "X")
    await store.expire(-1, -1)
    with psycopg.connect(url) as connection:
        assert connection.execute("SELECT key FROM vault").fetchall() == [("X",), ("X",)]


async def test_stored_entries_about_unanswered_messages_go_with_the_records(
    store, url, monkeypatch
):
    monkeypatch.setattr(retention, "PAGE_ROWS", 2)
    entries = {
        "unanswered/!r/$1": '{"sender":"@bo:x","thread":null,"can_be_root":true}',
        "thread/!r/$1": '{"latest":"$2","answered":[],"sent":[]}',
        "thread-of/!r/$2": '"$1"',
        "thread/!r/$3": '{"latest":"$5","answered":["$4"],"sent":["$5"]}',
        "thread-of/!r/$4": '"$3"',
    }
    for key, value in entries.items():
        execute(url, f"INSERT INTO memory VALUES ('a', '{key}', '{value}', 0)")
    await store.expire(1, 1e12)
    with psycopg.connect(url) as connection:
        left = {key for (key,) in connection.execute("SELECT key FROM memory")}
    assert left == {"thread/!r/$3", "thread-of/!r/$4"}


def execute(url, sql):
    with psycopg.connect(url, autocommit=True) as connection:
        return connection.execute(sql).rowcount


async def test_a_holder_that_stalled_learns_that_it_was_replaced(store, url):
    other = store_at(url)
    await other.open()
    assert await store.take_seat("a")
    execute(url, "UPDATE accounts SET held_until = 0")
    assert await other.take_seat("a")
    await other.leave_seats()
    await other.close()
    with pytest.raises(LeaseLost):
        await store.save("a", "olm", "stale", seated=True)
    assert [await store.take_seat("a"), await store.take_seat("a")] == [False, True]


async def test_leases_that_ran_out_during_an_outage_are_not_taken_over(store, url):
    await store.ingest("a", "bot", [asking("1")], {})
    (job,) = (await store.claim(["a"], 1)).jobs
    execute(url, "UPDATE jobs SET due_at = 0")
    others = "datname = current_database() AND pid != pg_backend_pid()"
    assert execute(
        url, f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE {others}"
    )
    assert not (await store.claim(["a"], 1)).jobs
    assert await store.renew([job]) == {job.id: "kept"}


async def test_the_servers_defaults_change_neither_writing_nor_long_reading(url):
    name = url.rpartition("/")[2]
    execute(url, f"ALTER DATABASE {name} SET default_transaction_isolation = 'repeatable read'")
    database = StoreSettings(url=url).database(SystemClock())
    await database.open()
    isolation = await database.transact(lambda tx: tx.value("SHOW transaction_isolation"))
    patience = await database.read(lambda tx: tx.value("SHOW idle_in_transaction_session_timeout"))
    await database.close()
    assert (isolation, patience) == ("read committed", "0")
