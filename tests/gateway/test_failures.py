import asyncio
from contextlib import suppress

import pytest

from tests.support.agents import echo, texts
from threadwise import File, Limits
from threadwise.testing import Sandbox

SORRY = "Sorry, I could not answer that."


async def raises(turn):
    raise RuntimeError("internal detail")


async def hangs(turn):
    await asyncio.Future()


async def ignores_cancellation(turn):
    with suppress(asyncio.CancelledError):
        await asyncio.Future()
    await asyncio.sleep(1000)


async def cancels_itself(turn):
    raise asyncio.CancelledError


async def exits(turn):
    raise SystemExit(1)


async def returns_nonsense(turn):
    return {"text": "hello"}


async def says_too_much(turn):
    return "x" * 1_000_001


def is_not_async(turn):
    return "hello"


@pytest.mark.parametrize(
    "broken",
    [
        raises,
        hangs,
        ignores_cancellation,
        cancels_itself,
        exits,
        returns_nonsense,
        says_too_much,
        is_not_async,
    ],
)
def test_a_broken_agent_gives_one_notice_and_blocks_nobody(platform, broken):
    def agent(turn):
        return broken(turn) if turn.message.text == "break" else echo(turn)

    with Sandbox(agent, platform) as bot:
        failing = bot.say("ann", "break", direct=True, wait=False)
        assert bot.say("bo", "other", direct=True, wait=False).answer.text == "re: other"
        later = bot.say("ann", "later", direct=True)
        assert (failing.answer.text, failing.answer.is_notice) == (SORRY, True)
        assert (later.answer.text, later.turn.history) == ("re: later", ())


def test_a_passing_failure_is_retried_under_the_same_id_and_keeps_the_order(platform):
    async def flaky(turn):
        return await (raises if turn.attempt < 3 and turn.message.text == "one" else echo)(turn)

    with Sandbox(flaky, platform) as bot:
        bot.say("ann", "one", direct=True, wait=False)
        bot.say("ann", "two", direct=True)
        assert texts(bot.sent) == ["re: one", "re: two"]
        assert [turn.attempt for turn in bot.turns if turn.id == bot.turns[0].id] == [1, 2, 3]


async def takes_a_minute(turn):
    await asyncio.sleep(60)
    return await echo(turn)


def test_after_a_crash_unfinished_turns_resume_at_once_and_finished_ones_stay_finished(platform):
    with Sandbox(takes_a_minute, platform) as bot:
        bot.say("ann", "done", direct=True)
        bot.say("ann", "running", direct=True, wait=False)
        bot.crash()
        bot.say("ann", "missed", direct=True)
        bot.start()
        assert [(t.message.text, t.attempt) for t in bot.turns] == [
            ("done", 1),
            ("running", 1),
            ("running", 2),
        ]
        bot.wait()
        assert texts(bot.sent) == ["re: done", "re: running", "re: missed"]


@pytest.mark.parametrize(("ending", "outcome"), [("crash", SORRY), ("stop", "re: hi")])
def test_crashes_use_up_a_turns_attempts_but_shutdowns_do_not(platform, ending, outcome):
    with Sandbox(takes_a_minute, platform) as bot:
        post = bot.say("ann", "hi", direct=True, wait=False)
        for _ in range(3):
            getattr(bot, ending)()
            bot.start()
        bot.wait()
        assert post.answer.text == outcome


def test_a_shutdown_lets_a_turn_finish_within_the_grace_period(platform):
    with Sandbox(takes_a_minute, platform, limits=Limits(shutdown_grace_seconds=61)) as bot:
        post = bot.say("ann", "hi", direct=True, wait=False)
        bot.stop()
        assert post.answer.text == "re: hi"


async def long_answer(turn):
    return " ".join(f"word{n}" for n in range(40))


@pytest.mark.parametrize("crashes", [False, True])
def test_failed_and_unknown_sends_neither_lose_nor_double_nor_ask_again(platform, crashes):
    with Sandbox(long_answer, platform, max_message_length=64) as bot:
        bot.fail_next_sends("not_sent", "response_lost", "not_sent", "response_lost")
        post = bot.say("ann", "hi", mention=True, wait=False)
        bot.wait(2)
        bot.restart() if crashes else bot.wait()
        assert " ".join(texts(post.answers)).split() == [f"word{n}" for n in range(40)]
        assert len(bot.turns) == 1


def test_a_delivery_that_waits_holds_no_slot(platform):
    with Sandbox(echo, platform, limits=Limits(concurrent_turns=1)) as bot:
        bot.fail_next_sends("not_sent")
        bot.say("ann", "one", direct=True, wait=False)
        bot.say("bo", "two", direct=True)
        assert texts(bot.sent) == ["re: two", "re: one"]


def test_a_refused_answer_fails_its_turn_and_the_session_goes_on(platform, caplog):
    with Sandbox(echo, platform) as bot:
        bot.fail_next_sends("rejected")
        bot.say("ann", "one", direct=True)
        bot.say("ann", "two", direct=True)
        assert texts(bot.sent) == ["re: two"]
        assert "not delivered: the server refused it" in caplog.text


def test_a_refused_file_becomes_a_notice_and_the_rest_arrives(platform):
    async def two_files(turn):
        yield File("big.iso", b"1")
        yield File("small.txt", b"2")

    with Sandbox(two_files, platform) as bot:
        bot.fail_next_sends("rejected")
        file, notice = bot.say("ann", "hi", direct=True).answers
        assert [file.name for file in file.files] == ["small.txt"]
        assert notice.is_notice
        assert "big.iso" in notice.text


def test_an_answer_whose_thread_is_gone_goes_flat_and_says_so(platform):
    with Sandbox(takes_a_minute, platform) as bot:
        root = bot.say("ann", "hi", mention=True, wait=False)
        bot.delete(root)
        assert (root.answer.thread, root.answer.channel) == (None, root.channel)
        assert root.answer.text == "*The thread for this answer is no longer available.*\n\nre: hi"


def test_days_of_downtime_do_not_count_against_a_waiting_answer(platform):
    with Sandbox(echo, platform) as bot:
        bot.fail_next_sends("not_sent", "not_sent")
        post = bot.say("ann", "hi", direct=True, wait=False)
        bot.crash()
        bot.wait(3 * 86_400)
        bot.restart()
        assert post.answer.text == "re: hi"


def test_a_day_of_failed_tries_fails_the_turn(platform, caplog):
    with Sandbox(echo, platform) as bot:
        bot.fail_next_sends(*["not_sent"] * 1440)
        bot.say("ann", "hi", direct=True)
        bot.wait(86_400)
        assert bot.sent == []
        assert "gave up after 1440 tries" in caplog.text
