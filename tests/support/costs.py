"""What a turn costs the store, counted and not timed."""

import asyncio
from typing import NamedTuple

from tests.support.agents import echo
from tests.support.running import serving
from tests.support.waiting import eventually
from threadwise.adapters.clock import SystemClock
from threadwise.adapters.store.schema import TABLES
from threadwise.adapters.store.sql import SqlStore
from threadwise.adapters.store.sqlite import SqliteFile
from threadwise.testing import MemoryAccount, Sandbox


class Cost(NamedTuple):
    flushes: int
    statements: int
    """Without BEGIN, COMMIT and PRAGMA."""


async def cost_of_a_turn(platform, directory):
    """Of a reply in a thread, by itself, until its receipt and its echo are stored too."""
    database, account, traced = SqliteFile(directory, SystemClock()), MemoryAccount(platform), []

    def quiet(turns):
        stored = sum("'own_message'" in sql or "state = 'done'" in sql for sql in traced)
        return stored == 2 * turns

    async with serving(echo, account, store=SqlStore(database, history_length=100)):
        await database._commits.run(lambda: database._connection.set_trace_callback(traced.append))
        root = account.say("ann", "one", mention=True)
        await eventually(lambda: quiet(1))
        await asyncio.sleep(0.7)  # the work of starting up
        first = len(traced)
        account.say("ann", "two", thread=root)
        await eventually(lambda: quiet(2))
        await database.read(lambda tx: None)
        traced = list(traced)
    flushes, statements, is_flushed, has_written = 0, 0, True, False
    for number, sql in enumerate(traced):
        verb = sql.split()[0]
        if sql.startswith("PRAGMA synchronous"):
            is_flushed = sql.endswith("FULL")
        elif verb == "COMMIT":
            flushes += is_flushed and has_written and number >= first
            has_written = False
        elif verb not in ("BEGIN", "PRAGMA"):
            statements += number >= first
            has_written |= verb != "SELECT"
    return Cost(flushes, statements)


def bytes_for_a_streamed_answer():
    """All values in all tables, after one answer of 4,000 characters."""

    async def agent(turn):
        for _ in range(100):
            yield "word " * 8
            await asyncio.sleep(0.3)

    with Sandbox(agent, "mattermost") as bot:
        assert bot.say("ann", "hi", mention=True).answer.edits > 8
        rows = [
            row for t in TABLES for row in bot._database._connection.execute(f"SELECT * FROM {t}")
        ]
    return sum(len(str(value)) for row in rows for value in row if value is not None)
