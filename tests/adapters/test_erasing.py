"""What erasing costs the store, counted in SQLite's own instructions, and what it may not miss."""

import sqlite3
from collections import Counter
from contextlib import asynccontextmanager, closing

import psycopg
import pytest

from tests.adapters.test_store import asking
from tests.operating.conftest import any_site, postgres, url  # noqa: F401
from tests.support.agents import echo
from tests.support.running import serving
from tests.support.waiting import eventually
from threadwise.adapters.clock import SystemClock
from threadwise.adapters.store.records.sql import SqlRecords
from threadwise.adapters.store.settings import StoreSettings
from threadwise.adapters.store.sql import SqlStore
from threadwise.adapters.store.sqlite import SqliteMemory
from threadwise.app.operations.platforms import read_reference
from threadwise.testing import MemoryAccount

ANN = read_reference("ann@example.org")


class Counting(SqliteMemory):
    def __init__(self):
        super().__init__(SystemClock())
        self.work = Counter()

    async def read(self, work):
        return await self._counted("reading", work)

    async def transact(self, work, mode="alone"):
        return await self._counted("locked", work, mode)

    def _counted(self, kind, work, mode="alone"):
        def counted(tx):
            self._connection.set_progress_handler(lambda: self.work.update([kind]), 20)
            return work(tx)

        return super().transact(counted, mode)


async def write_mails(store, *, hers, others):
    account = MemoryAccount("email")
    async with serving(echo, account, store=store):
        for number in range(hers + others):
            account.say("ann" if number < hers else f"p{number}", "hi", subject=f"Plan {number}")
        await eventually(lambda: len(account.sent) == hers + others)


async def cost_of_forgetting(**mails):
    database = Counting()
    await write_mails(SqlStore(database, history_length=10), **mails)
    database.work.clear()
    erased = await SqlRecords(database).erase(None, ANN, dry_run=False)
    assert erased["messages"] == mails["hers"]
    return database.work


async def test_the_state_is_not_searched_again_for_each_session_nor_under_the_lock():
    one_thread = await cost_of_forgetting(hers=1, others=200)
    many_threads = await cost_of_forgetting(hers=15, others=200)
    in_a_small_state = await cost_of_forgetting(hers=15, others=1)
    assert many_threads.total() < 1.5 * one_thread.total()
    assert many_threads["locked"] < 1.2 * in_a_small_state["locked"]


@pytest.fixture
async def settings(any_site):
    place = any_site.url or any_site.directory / "threadwise-state"
    await write_mails(place, hers=3, others=2)
    return StoreSettings.at(place)


@asynccontextmanager
async def write_lock(settings):
    if settings.url:
        with psycopg.connect(settings.url) as other:
            yield other.execute("SELECT pg_advisory_xact_lock(hashtext('threadwise public'))")
    else:
        with closing(sqlite3.connect(settings.directory / "state.db")) as other:
            yield other.execute("BEGIN IMMEDIATE")


async def test_a_dry_run_needs_no_write_lock_and_counts_what_the_real_one_does(settings):
    async with write_lock(settings), settings.open_records() as records:
        rehearsed = await records.erase(None, ANN, dry_run=True)
    async with settings.open_records() as records:
        assert await records.erase(None, ANN, dry_run=False) == rehearsed
        assert not +await records.erase(None, ANN, dry_run=True)
    assert (rehearsed["messages"], rehearsed["lines"], rehearsed["jobs"]) == (3, 6, 3)


async def test_what_a_gateway_writes_during_the_search_is_erased_or_kept_alike(any_site, settings):
    def remember(tx, value):
        tx.run("DELETE FROM memory WHERE key = 'guests'")
        tx.run("INSERT INTO memory VALUES ('email', 'guests', ?, 0)", value)

    database = settings.database(SystemClock())
    await database.open()
    await database.transact(lambda tx: remember(tx, '["ann@example.org"]'))
    transact = database.transact

    async def after_a_gateway(work):
        database.transact = transact
        late = asking("late", session="email/thread/ann@example.org/late")
        await SqlStore(database, history_length=10).ingest("other", "bot", [late], {})
        await transact(lambda tx: remember(tx, '["ann@example.org","bo@example.org"]'))
        return await transact(work)

    database.transact = after_a_gateway
    erased = await SqlRecords(database).erase(None, ANN, dry_run=False)
    guests = await database.read(
        lambda tx: tx.value("SELECT value FROM memory WHERE key = 'guests'")
    )
    await database.close()
    assert (erased["jobs"], guests) == (4, '["bo@example.org"]')
    assert not any_site.holds("ann@example.org")
