"""Timers, state, and sends for a later time."""

import asyncio
from datetime import UTC, datetime

import pytest

from tests.released.a0df553.dict_store import DictStore
from tests.support.agents import echo, texts
from tests.support.running import serving
from threadwise import Later, Question, React, State
from threadwise.domain.conversation.commands import (
    FAILED,
    NOTHING_TO_STOP,
    OUTCOME_UNKNOWN,
    STOPPED,
)
from threadwise.testing import FakeClock, MemoryAccount, Sandbox

PLATFORMS = ["matrix", "mattermost", "email"]


async def reminds(turn):
    if turn.message.text == "remind":
        yield Later(5000, "the deploy")
    yield f"{turn.trigger}: {turn.message.text}"


@pytest.mark.parametrize("where", PLATFORMS)
def test_a_timer_blocks_nothing_and_fires_once_however_late(where):
    with Sandbox(reminds, where) as bot:
        root = bot.say("ann", "remind", mention=True)
        assert bot.say("ann", "more", thread=root).answer.text == "message: more"
        bot.crash()
        bot.wait(9000)
        bot.restart()
        bot.restart()
        assert [(post.text, post.thread) for post in bot.sent[2:]] == [
            ("timer: the deploy", root.id)
        ]
        assert (bot.turns[-1].session, len(bot.turns[-1].history)) == (root.session, 4)


def test_a_timers_mail_leaves_out_who_was_taken_off_the_thread():
    with Sandbox(reminds, "email") as bot:
        root = bot.say("ann", "remind", cc=["bo"])
        bot.say("ann", "without Bo", thread=root)
        bot.wait(5001)
        assert [post.cc for post in bot.sent] == [("bo@example.org",), (), ()]


@pytest.mark.parametrize(
    ("wish", "told"),
    [(Later(0, "again"), FAILED), (Question("Now?", expires_seconds=0), OUTCOME_UNKNOWN)],
)
def test_an_agent_that_loops_is_slowed_and_then_stopped(platform, wish, told):
    async def agent(turn):
        return wish

    with Sandbox(agent, platform) as bot:
        bot.say("ann", "go", direct=True)
        assert len(bot.turns) == 1 + 60
        bot.wait(86_400)
        assert (len(bot.turns), bot.sent[-1].text) == (1 + 500, told)


def test_state_is_stored_with_the_answer_or_not_at_all(platform):
    async def counts(turn):
        yield State((turn.state or 0) + 1)
        await asyncio.sleep(5)
        yield str(turn.state)

    with Sandbox(counts, platform) as bot:
        bot.say("ann", "one", direct=True)
        rerun = bot.say("ann", "two", direct=True, wait=False)
        bot.restart()
        bot.say("ann", "stopped", direct=True, wait=False)
        bot.say("ann", "!stop", direct=True)
        later, other = (bot.say(person, "three", direct=True) for person in ("ann", "bo"))
        assert texts([rerun.answer, later.answer, other.answer]) == ["1", "2", "None"]
        bot.stop()
        bot.wait(367 * 86_400)
        bot.start()
        assert bot.say("ann", "four", direct=True).turn.state is None


def nested(depth):
    return [nested(depth - 1)] if depth else 1


@pytest.mark.parametrize(
    ("outputs", "cause"),
    [
        ([State("x" * 2**20)], "the state is too large: 1,048,578 bytes"),
        ([State({1, 2})], "the state is not JSON"),
        ([State(float("nan"))], "the state is not JSON"),
        ([State(nested(101))], "nested more than 100 levels"),
        ([Later(-1, "x")], "a timer's seconds is negative"),
        ([Later(float("nan"), "x")], "a timer's seconds"),
        ([Later("5", "x")], "must be a number, not str"),
        ([Later(5, None)], "a timer's note must be text"),
        ([Later(5, "x")] * 101, "more than 100 timers"),
        ([Question(" ")], "a question's text is empty"),
        ([Question("?", options=["a", "A"])], "options are the same"),
        ([Question("?", options=["a\nb"])], "an option must be one line"),
        ([Question("?", who=[7])], "a question's who must be"),
        ([Question("?", data=object())], "a question's data is not JSON"),
        ([React(":eyes:")], "must be an emoji itself"),
    ],
)
def test_a_bad_part_fails_the_turn_by_name_and_nothing_of_it_holds(outputs, cause, caplog):
    async def agent(turn):
        for output in [State("kept?"), Later(1, "fired?"), *outputs]:
            yield output

    with Sandbox(agent, "matrix") as bot:
        assert bot.say("ann", "hi", direct=True).answer.text == FAILED
        assert [turn.state for turn in bot.turns] == [None]
    assert cause in caplog.text


def test_a_users_own_store_refuses_a_wish_by_name_and_goes_on(caplog):
    clock, account = FakeClock(), MemoryAccount("matrix", gather_seconds=2)

    async def main():
        async with serving(reminds, account, store=DictStore(clock.now), clock=clock) as gateway:
            for text in ("remind", "other"):
                account.say("ann", text, direct=True)
            await asyncio.sleep(60)
            with pytest.raises(ValueError, match="cannot keep a send for a later time"):
                await gateway.send("hi", to="!room", at=datetime.now(UTC))

    clock.run(main())
    assert texts(account.sent) == [FAILED, "message: other"]
    assert "store cannot keep a State, a Question or a Later" in caplog.text


@pytest.mark.parametrize("where", PLATFORMS)
def test_a_send_for_later_holds_up_no_other_and_outlasts_a_shutdown(where):
    with Sandbox(echo, where) as bot:
        root = bot.say("ann", "hi", mention=True)
        at = datetime.fromtimestamp(bot._clock.now() + 20_000, UTC)
        bot.send("later", session=root.session, at=at)
        bot.send("now", session=root.session)
        bot.stop()
        bot.start()
        assert texts(bot.say("ann", "before", thread=root).turn.history) == ["hi", "re: hi", "now"]
        bot.wait(at.timestamp() - bot._clock.now() - 1)
        assert "later" not in texts(bot.sent)
        bot.wait(2)
        assert bot.sent[-1].text == "later"
        assert bot.say("ann", "after", thread=root).turn.history[-1].text == "later"


@pytest.mark.parametrize("is_at_work", [False, True])
def test_a_stop_at_the_top_level_leaves_the_timers_of_threads_where_it_stops_no_turn(
    platform, is_at_work
):
    async def agent(turn):
        await asyncio.sleep(30 if turn.message.text == "hold" else 0)
        async for output in reminds(turn):
            yield output

    with Sandbox(agent, platform) as bot:
        idle, other = (bot.say("ann", "remind", mention=True) for _ in range(2))
        if is_at_work:
            bot.say("ann", "hold", thread=other, wait=False)
            bot.wait(1)
        told = bot.say("ann", "!stop", mention=True).answer.text
        bot.wait(6000)
        reminded = {turn.session for turn in bot.turns if turn.trigger == "timer"}
        assert (told, reminded) == (
            (STOPPED, {idle.session})
            if is_at_work
            else (NOTHING_TO_STOP, {idle.session, other.session})
        )
