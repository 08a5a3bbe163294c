"""Several gateways on one database, with everything going on at once."""

import asyncio
import json
import random
from collections import Counter
from contextlib import AsyncExitStack

import psycopg
import pytest

from tests.mattermost.people import messages
from tests.postgres.test_outages import backends
from tests.postgres.test_store import execute
from tests.support.agents import texts
from tests.support.running import process, serving, write_config
from tests.support.waiting import eventually
from threadwise import Limits
from threadwise.adapters.store.queue import OPEN
from threadwise.adapters.store.settings import StoreSettings
from threadwise.domain.audit.references import Reference
from threadwise.domain.routing.keys import join_key
from threadwise.testing import MemoryAccount

AGENT = """
import asyncio

async def agent(turn):
    await asyncio.sleep(0.02)
    return f"{turn.message.text} after {len(turn.history) // 2}"
"""


def rows(url, sql):
    with psycopg.connect(url, prepare_threshold=None) as connection:
        return connection.execute(sql).fetchall()


async def talk(account, sender, rounds):
    root = account.say(sender, "0", mention=True)
    for n in range(1, rounds):
        await asyncio.sleep(random.uniform(0, 0.1))
        account.say(sender, str(n), thread=root)
    return account, root


async def fidget(chat, rounds):
    root = chat.say("cy", "hi", mention=True)
    for text in ["one", "!stop", "two", "fail", "!reset"] * (rounds // 2):
        posts = [chat.say("cy", text, thread=root, mention=True), chat.say("cy", "aside")]
        await asyncio.sleep(random.uniform(0, 0.04))
        chat._server.publish(random.choice(posts), random.choice(["edited", "deleted"]))


async def send(gateway, name, rounds):
    for n in range(2 * rounds):
        await gateway.send(f"{name}.{n}", account="email", to="bo@example.org")
        await asyncio.sleep(random.uniform(0, 0.08))


async def operate(records, person, rounds):
    for _ in range(rounds // 2):
        await asyncio.sleep(0.1)
        for job in await records.failed():
            await records.retry(job.id)
        await records.as_store(10).expire(3600, 3600)
        await records.erase(None, Reference("cy", [], [person]), False)


async def crowd(url, rounds):
    """Ann's threads must come out exactly. Cy stops, deletes, resets, fails, and is forgotten."""
    matrix, mattermost = (
        MemoryAccount(name, ambient_channels="general") for name in ("matrix", "mattermost")
    )
    mail = MemoryAccount("email", fold_window_seconds=0.05, max_answers_per_hour=1000)
    accounts, asked = (matrix, mattermost, mail), Counter()

    async def agent(turn):
        asked[turn.id] += turn.message.text != "fail"
        await asyncio.sleep(0.01)
        if turn.message.text == "fail":
            raise RuntimeError
        return f"{turn.message.text} after {sum(entry.role == 'user' for entry in turn.history)}"

    async with AsyncExitStack() as stack:
        limits = Limits(concurrent_turns=2, agent_attempts=1)
        gateways = [
            await stack.enter_async_context(serving(agent, *accounts, store=url, limits=limits))
            for _ in range(3)
        ]
        records = await stack.enter_async_context(StoreSettings(url=url).open_records())
        threads, *_ = await asyncio.gather(
            asyncio.gather(
                *(talk(account, f"ann{n}", rounds) for account in accounts for n in range(3))
            ),
            *(send(gateway, name, rounds) for name, gateway in enumerate(gateways)),
            *(fidget(chat, rounds) for chat in (matrix, mattermost)),
            operate(records, matrix._server.dialect.user("cy"), rounds),
        )
        for account in accounts:
            account.say("di", "last", mention=True)
        await eventually(lambda: all("last after 0" in texts(each.sent) for each in accounts), 30)
        await eventually(lambda: not execute(url, f"SELECT 1 FROM jobs WHERE {OPEN}"), 30)

    remembered = {
        key: json.loads(value) for key, value in rows(url, "SELECT key, value FROM memory")
    }
    for account, root in threads:
        answers = [post for post in account.sent if post.thread == root.id and not post.is_notice]
        assert texts(answers) == [f"{n} after {n}" for n in range(rounds)]
        if account is matrix:
            record = remembered[join_key("thread", root.channel, root.id)]
            assert {post.id for post in answers} <= set(record["sent"])
    sent = " ".join(texts(mail.sent)).split()
    for name in range(len(gateways)):
        assert [word for word in sent if word.startswith(f"{name}.")] == [
            f"{name}.{n}" for n in range(2 * rounds)
        ]
    assert max(asked.values()) == 1
    assert execute(url, "SELECT 1 FROM jobs WHERE folded_into IS NOT NULL")


async def test_three_gateways_keep_every_session_whole(postgres, url, caplog):
    await crowd(url, rounds=20)
    assert postgres.deadlocks(url) == 0
    assert "the store cannot be used" not in caplog.text


@pytest.mark.slow
async def test_processes_that_are_killed_keep_every_session_whole(cast, url, tmp_path):
    limits, rounds = {"concurrent_turns": 3, "agent_attempts": 20}, 40
    write_config(tmp_path, AGENT, mattermost=cast.table(), store={"url": url}, limits=limits)
    channel = await cast.channel()

    async def talk():
        root = await cast.ann.say(channel, f"{cast.at} 0")
        for n in range(1, rounds):
            await asyncio.sleep(random.uniform(0, 2))
            await cast.ann.say(channel, str(n), root)
        return root

    async with AsyncExitStack() as stack:
        workers = [await stack.enter_async_context(process(tmp_path)) for _ in range(3)]
        talking = asyncio.gather(*(talk() for _ in range(8)))
        while not (await asyncio.wait([talking], timeout=4))[0]:
            await eventually(
                lambda: talking.done() or execute(url, "SELECT 1 FROM jobs WHERE state = 'running'")
            )
            workers.pop(0).kill()
            workers.append(await stack.enter_async_context(process(tmp_path)))
        done = "SELECT 1 FROM jobs WHERE state = 'done'"
        await eventually(lambda: execute(url, done) == 8 * rounds, 120)
    posts = await cast.bot.posts(channel)
    for root in talking.result():
        answers = messages(post for post in posts if post["root_id"] == root)
        assert answers == [f"{n} after {n}" for n in range(rounds)]
    assert "Traceback" not in (tmp_path / "log").read_text()
    await eventually(lambda: not backends(url))  # a backend reports as it ends
    assert rows(
        url, "SELECT deadlocks FROM pg_stat_database WHERE datname = current_database()"
    ) == [(0,)]
