"""Questions, timers and bursts among several gateways, and in processes that are killed."""

import asyncio
from contextlib import AsyncExitStack, asynccontextmanager

import psycopg
import pytest

from tests.mattermost.people import messages
from tests.operating.asking import Asker, has_shown
from tests.operating.site import Site
from tests.support.running import process, serving, write_config
from tests.support.waiting import eventually
from threadwise import Later, Limits, Question
from threadwise.domain.conversation.commands import OUTCOME_UNKNOWN, WITHDRAWN

ACTS = """
import asyncio
from threadwise import Question

async def agent(turn):
    if turn.choice:
        with open("acts", "a") as acts:
            acts.write(turn.choice.option + "\\n")
        await asyncio.sleep(600 if turn.attempt == 1 else 0)
    return Question("Sure?") if turn.message.text == "ask" else f"re: {turn.message.text}"
"""


def count(url, rows):
    with psycopg.connect(url) as database:
        return database.execute(f"SELECT COUNT(*) FROM {rows}").fetchone()[0]


@asynccontextmanager
async def two_gateways(agent, cast, url, **settings):
    """They are left once no job is open."""
    async with (
        serving(agent, cast.account(**settings), store=url),
        serving(agent, cast.account(**settings), store=url),
    ):
        yield
        await eventually(lambda: not count(url, "jobs WHERE state != 'done'"), 30)


async def test_a_question_closes_once_when_two_answers_and_its_expiry_meet(cast, url):
    agent, channel = Asker(who=[cast.ann.id, cast.bo.id]), await cast.channel()

    async def race(seconds):
        root = await cast.ann.say(channel, f"{cast.at} ask {seconds}")
        await eventually(lambda: count(url, f"questions WHERE thread = '{root}' AND post_id != ''"))
        await asyncio.sleep(seconds)
        await asyncio.gather(cast.ann.say(channel, "yes", root), cast.bo.say(channel, "no", root))

    async with two_gateways(agent, cast, url):
        await race(0)
        agent.question["expires_seconds"] = 1
        await asyncio.gather(*(race(tenths / 10) for tenths in range(5, 11)))
        await eventually(lambda: count(url, "messages WHERE reason != 'own_message'") >= 21)
        await eventually(lambda: not count(url, "questions WHERE closing IS NULL"))
    closings = [turn.choice for turn in agent.turns if turn.choice]
    assert len(closings) == len({choice.data for choice in closings}) == 7
    assert (closings[0].option, closings[0].by) in [("yes", cast.ann.id), ("no", cast.bo.id)]
    for option in ("yes", "no"):
        shown = [
            text for text in messages(await cast.bot.posts(channel)) if f"**{option}**" in text
        ]
        assert len(shown) == agent.choices.count(option)


async def test_a_stop_at_the_top_level_finds_an_approved_turn_and_then_an_open_question(cast, url):
    channel, is_acting = await cast.channel(), asyncio.Event()

    async def agent(turn):
        if turn.choice:
            is_acting.set()
            await asyncio.sleep(600)
        return Question("Sure?", who=[cast.bo.id])

    async with serving(agent, cast.account(), store=url):
        roots = [await cast.ann.say(channel, f"{cast.at} ask") for _ in range(2)]
        await eventually(lambda: count(url, "questions WHERE post_id != ''") == 2)
        await cast.bo.say(channel, "yes", roots[0])
        await eventually(is_acting.is_set)
        await cast.ann.say(channel, f"{cast.at} !stop")
        await eventually(lambda: count(url, "jobs WHERE state = 'cancelled'"))
        assert count(url, "questions WHERE closing IS NULL") == 1
        await cast.ann.say(channel, f"{cast.at} !stop")
        await has_shown(cast.bot, channel, WITHDRAWN)


async def test_timers_set_through_a_follower_fire_once_through_whoever_listens(cast, url):
    channel, turns, go_on = await cast.channel(), [], asyncio.Event()
    limits = Limits(concurrent_turns=1)

    async def leader(turn):
        turns.append(("leader", turn.message.text))
        await go_on.wait()

    async def follower(turn):
        turns.append(("follower", turn.message.text))
        for number in range(5) if turn.trigger == "message" else ():
            yield Later(0.1, f"soon {number}")
        yield Later(3600, "late") if turn.trigger == "message" else turn.message.text

    async with AsyncExitStack() as first:
        await first.enter_async_context(serving(leader, cast.account(), store=url, limits=limits))
        await cast.bo.say(channel, f"{cast.at} busy")
        await eventually(lambda: turns)
        async with serving(follower, cast.account(), store=url):
            await cast.ann.say(channel, f"{cast.at} remind")
            await cast.bot.has_posted(channel, 5)
            go_on.set()
            await first.aclose()
            with psycopg.connect(url) as database:
                database.execute("UPDATE timers SET due_at = due_at - 3600")
            await has_shown(cast.bot, channel, "late")
    assert sorted(turns) == [
        *(("follower", text) for text in ("late", "remind", *(f"soon {n}" for n in range(5)))),
        ("leader", "busy"),
    ]


async def test_lines_that_come_as_their_turn_is_claimed_are_each_told_once(cast, url):
    told = {cast.ann.id: [], cast.bo.id: []}

    async def agent(turn):
        told[turn.message.sender].append(turn.message.text.split())
        await asyncio.sleep(0.1)

    async def chatter(person):
        chat = await person.direct_chat_with(cast.bot)
        for number in range(40):
            await person.say(chat, str(number))
            await asyncio.sleep(number % 10 / 100)

    async with two_gateways(agent, cast, url, gather_seconds=0.05):
        await asyncio.gather(chatter(cast.ann), chatter(cast.bo))
        await eventually(lambda: count(url, "jobs") == 80)
    for bursts in told.values():
        assert [int(line) for burst in bursts for line in burst] == list(range(40))
        assert len(bursts) < 40


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
async def test_a_kill_loses_nothing_of_a_burst_and_repeats_no_act(cast, url, tmp_path, store):
    site = Site(tmp_path)
    anns, bos = [await person.direct_chat_with(cast.bot) for person in (cast.ann, cast.bo)]

    def running(gather_seconds):
        tables = {"store": {"url": url}} if store == "postgres" else {}
        write_config(tmp_path, ACTS, mattermost=cast.table(gather_seconds=gather_seconds), **tables)
        return process(tmp_path)

    async def is_recorded(post):
        return (await site.run("why", post)).code == 0

    async with running(0):
        await site.settled(await cast.ann.say(anns, "ask"))
    skip_leases(url if store == "postgres" else None)
    async with running(30):
        choice = await cast.ann.say(anns, "yes")
        await eventually(lambda: (tmp_path / "acts").exists() and (tmp_path / "acts").read_text())
        last = [await cast.bo.say(bos, line) for line in ("one", "two")][-1]
        await eventually(lambda: is_recorded(last))
    await cast.bo.say(bos, "three")
    skip_leases(url if store == "postgres" else None)
    async with running(0.1):
        await has_shown(cast.bot, anns, OUTCOME_UNKNOWN)
        assert messages(await cast.bot.has_posted(bos, 1)) == ["re: one\ntwo\nthree"]
        await site.settled(choice)
        assert (tmp_path / "acts").read_text() == "yes\n"
        await site.report("retry", choice)
        await has_shown(cast.bot, anns, "re: yes")
    assert (tmp_path / "acts").read_text() == "yes\n" * 2


def skip_leases(url):
    """As if they had run out, which test_workers.py waits for."""
    if url:
        with psycopg.connect(url) as database:
            database.execute("UPDATE accounts SET held_until = 0")
            database.execute("UPDATE jobs SET due_at = 0 WHERE state = 'running'")
