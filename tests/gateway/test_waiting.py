"""Temporary is not permanent: an agent or a file server that is away costs no answer."""

import asyncio

import pytest

from tests.support.agents import echo, texts
from threadwise import AgentAway, File, Limits
from threadwise.adapters.store.records.sql import SqlRecords
from threadwise.app.operations import reports
from threadwise.domain.conversation.commands import DELAYED, FAILED
from threadwise.ports import TransportError
from threadwise.ports.agent import AgentRefused
from threadwise.testing import Sandbox

PEOPLE = ["ann", "bo", "cy", "di", "ed", "flo"]


def now():
    return asyncio.get_running_loop().time()


class Redeployed:
    def __init__(self, until, *, retry_after=None, takes=0.0, was_reached=False):
        self.until, self.retry_after, self.takes = until, retry_after, takes
        self.was_reached, self.turned_away = was_reached, []

    async def __call__(self, turn):
        if now() < self.until:
            self.turned_away.append(now())
            await asyncio.sleep(0.01)
            raise AgentAway("HTTP 503", self.retry_after, was_reached=self.was_reached)
        await asyncio.sleep(self.takes)
        return await echo(turn)


def ask_all(bot):
    return [bot.say(person, person, direct=True, wait=False) for person in PEOPLE]


def status(bot):
    report = reports.status(SqlRecords(bot._database), [bot._account.name])
    return bot._clock._loop.run_until_complete(report)["accounts"][0]


@pytest.mark.parametrize("takes", [0, 4])
def test_after_a_minute_away_all_are_answered_soon_and_were_told_once(platform, takes):
    agent = Redeployed(60, takes=takes)
    with Sandbox(agent, platform) as bot:
        posts = ask_all(bot)
        bot.wait(59)
        assert [texts(post.answers) for post in posts] == [[DELAYED]] * 6
        during = status(bot)
        bot.wait(16)
        assert [texts(post.answers) for post in posts] == [[DELAYED, f"re: {p}"] for p in PEOPLE]
        assert {(post.turn.attempt, post.turn.history) for post in posts} == {(1, ())}
        assert (during["delayed_turns"], status(bot)["delayed_turns"]) == (6, 0)
        assert during["agent_problem"] == "the agent is away: HTTP 503"
    assert len(agent.turned_away) <= 6 + 60 / 5 + 3  # all at first, and then one at a time


def test_mail_waits_without_a_word():
    with Sandbox(Redeployed(60), "email") as bot:
        assert texts(bot.say("ann", "hi").answers) == ["re: hi"]


def test_a_short_absence_is_not_mentioned(platform):
    with Sandbox(Redeployed(2, was_reached=True), platform) as bot:
        post = bot.say("ann", "hi", direct=True)
        assert (texts(post.answers), post.turn.attempt) == (["re: hi"], 2)


def test_retry_after_holds_for_every_turn(platform):
    agent = Redeployed(1, retry_after=120)
    with Sandbox(agent, platform) as bot:
        bot.say("ann", "first", direct=True, wait=False)
        bot.wait(5)
        bot.say("bo", "second", direct=True, wait=False)
        bot.wait(114)
        assert (len(bot.turns), texts(bot.sent)) == (1, [DELAYED, DELAYED])
        bot.wait(4)
        assert sorted(texts(bot.sent)[2:]) == ["re: first", "re: second"]


@pytest.mark.parametrize(
    ("limits", "seconds"), [(Limits(), 3600), (Limits(away_wait_seconds=30), 30)]
)
def test_patience_ends(platform, limits, seconds, caplog):
    with Sandbox(Redeployed(10**6), platform, limits=limits) as bot:
        post = bot.say("ann", "hi", direct=True, wait=False)
        bot.wait(seconds - 1)
        assert texts(post.answers) == [DELAYED]
        bot.wait(2)
        assert texts(post.answers) == [DELAYED, FAILED]
    assert f"gave up after {seconds} s: the agent is away" in caplog.text


def test_neither_restarts_nor_downtime_use_up_the_wait(platform):
    with Sandbox(Redeployed(86_400), platform) as bot:
        post = bot.say("ann", "hi", direct=True, wait=False)
        for seconds in (20, 20, 20, 86_300):
            bot.wait(7.3)
            bot.crash()
            bot.wait(seconds)
            bot.start()
        bot.wait()
        assert texts(post.answers) == [DELAYED, "re: hi"]


def test_a_waiting_turn_can_be_stopped(platform):
    with Sandbox(Redeployed(600, retry_after=600), platform) as bot:
        bot.say("ann", "hi", direct=True, wait=False)
        bot.wait(1)
        bot.say("ann", "!stop", direct=True)
        assert texts(bot.sent) == [DELAYED, "Stopped."]


def test_messages_that_are_always_turned_away_hold_up_no_other(platform):
    async def agent(turn):
        if turn.message.text == "poison":
            raise AgentAway("HTTP 504")
        return await echo(turn)

    with Sandbox(agent, platform) as bot:
        for person in PEOPLE[1:]:
            bot.say(person, "poison", direct=True, wait=False)
        bot.wait(100)
        post = bot.say("ann", "hi", direct=True, wait=False)
        bot.wait(6)
        assert post.answers[-1].text == "re: hi"
        bot.wait(3600)
        assert texts(bot.sent).count(FAILED) == 5


def test_a_refusal_is_not_tried_again(platform):
    async def agent(turn):
        raise AgentRefused("HTTP 401")

    with Sandbox(agent, platform) as bot:
        assert (bot.say("ann", "hi", direct=True).answer.text, len(bot.turns)) == (FAILED, 1)


@pytest.mark.parametrize(("away", "files"), [(10, [b"data"]), (600, [b"data"]), (10**6, [])])
def test_a_turn_waits_for_its_file_and_in_the_end_goes_on_without(platform, away, files):
    with Sandbox(echo, platform) as bot:
        download = bot._server.download

        async def flaky(file, max_bytes):
            if now() < away:
                raise TransportError("HTTP 503")
            return await download(file, max_bytes)

        bot._server.download = flaky
        post = bot.say("ann", "look", direct=True, files=[File("a", b"data")], wait=False)
        assert bot.say("bo", "other", direct=True, wait=False).answer.text == "re: other"
        bot.wait(4000)
        assert texts(post.answers) == [DELAYED, "re: look"]
        assert [file.data for file in post.turn.message.files] == files
        assert ("could not be fetched" in repr(post.turn.context)) == (not files)


def test_a_message_that_brings_the_agent_down_is_tried_ever_less_often(platform):
    deaths = []

    async def agent(turn):
        if deaths and now() < deaths[-1] + 2:
            raise AgentAway("connection refused", was_reached=False)
        if turn.message.text == "poison":
            deaths.append(now())
            raise AgentAway("the agent hung up")
        return await echo(turn)

    with Sandbox(agent, platform) as bot:
        bot.say("bo", "poison", direct=True, wait=False)
        for _ in range(60):
            post = bot.say("ann", "hi", direct=True, wait=False)
            bot.wait(10)
            assert post.answers[-1].text == "re: hi"
    assert 5 < len(deaths) < 15
