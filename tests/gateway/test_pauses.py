"""A person takes a conversation over."""

import asyncio

import pytest

from threadwise import HandOver, Later, Question
from threadwise.domain.conversation import commands
from threadwise.testing import Sandbox


async def agent(turn):
    text = turn.message.text
    if text == "slow":
        await asyncio.sleep(100)
    yield f"answer to {text}"
    if text == "refund":
        yield HandOver("wants a refund")
    if text == "remind me":
        yield Later(60, "the reminder")
    if text == "ask":
        yield Question("Shall I?")


def told(turn):
    return [(line.sender_name.lower(), line.text) for line in turn.context]


@pytest.mark.parametrize("follows", [True, False])
def test_what_is_said_during_a_pause_is_context_after_it(platform, follows):
    with Sandbox(agent, platform, follow_threads=follows) as bot:
        root = bot.say("ann", "hello", mention=True)
        assert bot.say("bo", "!pause", thread=root, mention=True).answer.text == commands.PAUSED
        bot.restart()
        said = [bot.say("ann", "one", thread=root, mention=True), bot.say("bo", "two", thread=root)]
        assert [(p.verdict, p.reason, p.answers) for p in said] == [("observe", "paused", [])] * 2
        assert bot.say("ann", "elsewhere", mention=True).answer
        assert bot.say("bo", "/Resume", thread=root, mention=True).answer.text == commands.RESUMED
        turn = bot.say("ann", "three", thread=root, mention=True).turn
        assert told(turn) == [("ann", "one"), ("bo", "two")]


@pytest.mark.parametrize("platform", ["matrix", "mattermost", "email"])
def test_a_hand_over_is_answered_and_silences_what_was_queued_behind_it(platform):
    with Sandbox(agent, platform) as bot:
        bot.stop()
        root = bot._account.say("ann", "refund", mention=True)
        bot._account.say("ann", "now!", thread=root)
        bot.start()
        bot.wait()
        assert [post.text for post in bot.sent] == ["answer to refund"]
        assert bot.say("ann", "hello?", thread=root).reason == "paused"


def test_a_pause_stops_turns_and_keeps_their_messages(platform):
    with Sandbox(agent, platform) as bot:
        root = bot.say("ann", "slow", mention=True, wait=False)
        bot.say("ann", "queued", thread=root, wait=False)
        bot.say("bo", "!pause", thread=root)
        assert [post.text for post in bot.sent] == [commands.PAUSED]
        bot.say("bo", "!resume", thread=root)
        turn = bot.say("ann", "next", thread=root).turn
        assert ([entry.text for entry in turn.history], told(turn)) == (
            ["slow"],
            [("ann", "queued")],
        )


def test_timers_and_questions_wait(platform):
    with Sandbox(agent, platform) as bot:
        root = bot.say("ann", "remind me", mention=True)
        bot.say("ann", "ask", thread=root)
        bot.say("bo", "!pause", thread=root)
        assert bot.say("ann", "yes", thread=root).reason == "paused"
        bot.wait(3600)
        assert len(bot.turns) == 2
        bot.say("bo", "!resume", thread=root, wait=False)
        bot.wait(1)
        assert bot.sent[-1].text == "answer to the reminder"
        assert bot.say("ann", "yes", thread=root).turn.choice.option == "yes"


def test_a_question_does_not_expire_visibly_until_the_resume(platform):
    with Sandbox(agent, platform) as bot:
        root = bot.say("ann", "ask", mention=True)
        question = bot.sent[-1]
        bot.say("bo", "!pause", thread=root)
        bot.wait(2 * 86_400)
        assert question.edits == 0
        bot.say("bo", "!resume", thread=root)
        assert question.text.endswith(commands.EXPIRED)


def test_an_answer_that_has_not_left_waits(platform):
    with Sandbox(agent, platform) as bot:
        bot.fail_next_sends("not_sent")
        root = bot.say("ann", "hello", mention=True, wait=False)
        bot.say("bo", "!pause", thread=root, wait=False)
        bot.wait(600)
        assert [post.text for post in bot.sent] == [commands.PAUSED]
        bot.say("bo", "!resume", thread=root, wait=False)
        assert "answer to hello" in [post.text for post in bot.sent]


def test_resuming_what_is_not_paused_says_so(platform):
    with Sandbox(agent, platform) as bot:
        assert bot.say("ann", "!resume", direct=True).answer.text == commands.NOT_PAUSED


async def dawdler(turn):
    if turn.trigger == "message":
        yield (
            Later(10, "the reminder") if turn.message.text == "remind me" else Question("Shall I?")
        )
    else:
        await asyncio.sleep(100)
        yield f"after the {turn.trigger}"


@pytest.mark.parametrize(("text", "afterwards"), [("remind me", ["after the timer"]), ("ask", [])])
def test_a_turn_under_way_is_silent_whatever_began_it(platform, text, afterwards):
    with Sandbox(dawdler, platform) as bot:
        root = bot.say("ann", text, mention=True, wait=False)
        bot.wait(20)
        if text == "ask":
            bot.say("ann", "yes", thread=root, wait=False)
        bot.say("bo", "!pause", thread=root, wait=False)
        bot.wait(600)
        assert (len(bot.turns), bot.sent[-1].text) == (2, commands.PAUSED)
        bot.say("bo", "!resume", thread=root, wait=False)
        bot.wait(600)
        assert [post.text for post in bot.sent if post.text.startswith("after")] == afterwards


def test_a_short_pause_withdraws_no_timer_at_whatever_step_it_meets_a_turn():
    async def interrupted(turn):
        if turn.trigger == "timer":
            yield turn.message.text
        elif turn.message.text == "remind me":
            yield Later(3600, "the reminder")
        else:
            for command in ("!pause", "!resume"):
                bot._account.say("bo", command, thread=root)
            for _ in range(int(turn.message.text)):
                await asyncio.sleep(0)
            yield Later(86_400, "another")

    with Sandbox(interrupted, "mattermost") as bot:
        for steps in range(20):
            root = bot.say("ann", "remind me", mention=True)
            bot.say("ann", str(steps), thread=root)
        bot.wait(3601)
        assert [post.text for post in bot.sent].count("the reminder") == 20
