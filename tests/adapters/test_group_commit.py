"""Work that shares a commit, and what a turn costs the store."""

import asyncio
import sqlite3
from contextlib import closing

import pytest

from tests.support.running import serving
from tests.support.waiting import eventually
from threadwise.adapters.clock import SystemClock
from threadwise.adapters.store.sql import SqlStore
from threadwise.adapters.store.sqlite import SqliteFile
from threadwise.testing import MemoryAccount, MemoryStore


@pytest.fixture
async def database(tmp_path):
    database = SqliteFile(tmp_path, SystemClock())
    await database.open()
    yield database
    await database.close()


def add(name, *, fails=False):
    def work(tx):
        tx.run("INSERT INTO accounts (name) VALUES (?)", name)
        if fails:
            raise LookupError(name)
        return tx

    return work


def names(directory):
    with closing(sqlite3.connect(directory / "state.db")) as other:
        return [name for (name,) in other.execute("SELECT name FROM accounts ORDER BY name")]


async def test_work_that_arrives_together_shares_one_transaction(database, tmp_path):
    first, second = await asyncio.gather(database.transact(add("a")), database.transact(add("b")))
    assert first is second
    assert names(tmp_path) == ["a", "b"]


async def test_a_fault_undoes_its_own_work_and_no_other(database, tmp_path):
    works = [add("a"), add("b", fails=True), add("c")]
    results = await asyncio.gather(*map(database.transact, works), return_exceptions=True)
    assert [isinstance(result, LookupError) for result in results] == [False, True, False]
    assert names(tmp_path) == ["a", "c"]


async def test_a_caller_that_gives_up_holds_up_no_other(database, tmp_path):
    given_up, kept = (asyncio.create_task(database.transact(add(name))) for name in "ab")
    await asyncio.sleep(0)
    given_up.cancel()
    await kept
    assert names(tmp_path) == ["b"]


async def test_an_idle_gateway_claims_a_message_in_the_commit_that_stores_it(tmp_path):
    database, account, statements = SqliteFile(tmp_path, SystemClock()), MemoryAccount("matrix"), []

    async def agent(turn):
        return "Yes"

    async with serving(agent, account, store=SqlStore(database, history_length=10)):
        await database._commits.run(
            lambda: database._connection.set_trace_callback(statements.append)
        )
        for count in range(1, 11):  # the first ones may meet the work of starting up
            account.say("ann", "Ready?", mention=True)
            await eventually(lambda count=count: len(account.sent) == count)
    commits = "\n".join(statements).split("COMMIT")
    assert any("INSERT INTO jobs" in sql and "SET state = 'running'" in sql for sql in commits)


@pytest.mark.parametrize("platform", ["matrix", "mattermost", "email"])
async def test_a_turn_reads_no_more_of_a_store_that_has_grown(platform):
    """Counted in SQLite's own instructions, so that a table scan shows."""
    store, account, instructions = MemoryStore(), MemoryAccount(platform), []

    async def agent(turn):
        return "Yes"

    async def cost_of_turns(count):
        instructions.clear()
        wanted = len(account.sent) + count
        for number in range(len(account.sent), wanted):
            account.say(f"person{number}", "Ready?", mention=True, subject=f"Plan {number}")
        await eventually(lambda: len(account.sent) == wanted)
        await asyncio.sleep(0.6)  # until the echoes are stored
        return len(instructions)

    async with serving(agent, account, store=store):
        store._database._connection.set_progress_handler(lambda: instructions.append(1), 1)
        await cost_of_turns(1)
        when_empty = await cost_of_turns(1)
        await cost_of_turns(200)
        assert await cost_of_turns(1) < 1.2 * when_empty
