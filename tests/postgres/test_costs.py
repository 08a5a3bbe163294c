"""What a turn costs PostgreSQL, counted and not timed."""

import asyncio

import psycopg

from tests.postgres.test_store import execute
from tests.support.agents import echo
from tests.support.proxy import Proxy
from tests.support.running import serving
from tests.support.waiting import eventually
from threadwise import Limits
from threadwise.testing import MemoryAccount

READY_FOR_QUERY = b"Z\0\0\0\5"


async def test_a_mattermost_turn_takes_at_most_16_round_trips(cast, postgres, url):
    """With its receipt and its echo. The least of several, since others met a poll or a renewal."""
    stored = """SELECT 1 FROM jobs WHERE state = 'done'
                UNION ALL SELECT 1 FROM messages WHERE reason = 'own_message'"""
    channel, responses, round_trips = await cast.channel(), bytearray(), []
    root = await cast.ann.say(channel, "before it starts")
    async with Proxy(postgres.port) as proxy:
        proxy.on_response = responses.extend
        far = url.replace(f":{postgres.port}/", f":{proxy.port}/")
        async with serving(echo, cast.account(), store=far):
            for turns in range(1, 7):
                responses.clear()
                await cast.ann.say(channel, f"{cast.at} hi", root)
                await eventually(lambda turns=turns: execute(url, stored) == 2 * turns)
                await asyncio.sleep(0.05)
                round_trips.append(responses.count(READY_FOR_QUERY))
    assert 5 < min(round_trips) <= 16


async def test_only_work_that_is_left_unclaimed_is_announced(url):
    account, may_answer = MemoryAccount("mattermost"), asyncio.Event()

    async def agent(turn):
        if turn.message.text == "slow":
            await may_answer.wait()
        return "done"

    async def notifications(table, rows):
        await eventually(lambda: execute(url, f"SELECT 1 FROM {table}") == rows)
        execute(url, "NOTIFY test, 'end'")
        payloads = []
        while "end" not in payloads:
            payloads += [note.payload async for note in listener.notifies(stop_after=1)]
        return len(payloads) - 1

    async with await psycopg.AsyncConnection.connect(url, autocommit=True) as listener:
        await listener.execute("LISTEN threadwise; LISTEN test")
        async with serving(agent, account, store=url, limits=Limits(concurrent_turns=1)):
            counts = []
            for turns in range(1, 4):  # one of them may meet a claim that is under way
                account.say("ann", "hi", direct=True)
                counts.append(await notifications("jobs WHERE state = 'done'", turns))
            assert min(counts) == 0
            account.say("ann", "slow", direct=True)
            await notifications("jobs WHERE state = 'running'", 1)
            account.say("bo", "hi", direct=True)
            assert await notifications("jobs WHERE state = 'ready'", 1) == 1
            may_answer.set()
