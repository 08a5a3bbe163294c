import asyncio

import pytest

from tests.support.agents import texts
from threadwise import Notice
from threadwise.domain.conversation.commands import FAILED
from threadwise.testing import Sandbox


def speaking(count, pause):
    async def agent(turn):
        for n in range(count):
            yield f"a{turn.attempt}w{n} "
            await asyncio.sleep(pause)

    return agent


def words(count, attempt=1):
    return [f"a{attempt}w{n}" for n in range(count)]


def test_a_quick_answer_is_one_post_and_no_edit(platform):
    with Sandbox(speaking(50, 0.01), platform) as bot:
        assert bot.say("ann", "go", direct=True).answer.edits == 0


def test_a_slow_answer_grows_by_throttled_edits_and_ends_exact(platform):
    with Sandbox(speaking(100, 0.1), platform) as bot:
        post = bot.say("ann", "go", direct=True, wait=False)
        bot.wait(1.05)
        assert post.answer.text.split() in (words(10), words(11))
        bot.wait()
        assert post.answer.text == " ".join(words(100))
        assert 3 <= post.answer.edits <= 8


def test_edits_are_capped_and_a_long_stream_spills_into_more_messages(platform):
    with Sandbox(speaking(280, 1), platform, max_message_length=500) as bot:
        answers = bot.say("ann", "go", mention=True).answers
        assert " ".join(texts(answers)).split() == words(280)
        assert len(answers) == 4
        assert sum(answer.edits for answer in answers) <= 31


def test_streaming_can_be_turned_off(platform):
    with Sandbox(speaking(10, 1), platform, streaming=False) as bot:
        post = bot.say("ann", "go", direct=True, wait=False)
        bot.wait(9)
        assert post.answers == []
        bot.wait()
        assert post.answer.edits == 0


def test_a_crash_mid_stream_leaves_one_correct_answer_even_if_the_rerun_is_shorter(platform):
    def agent(turn):
        return speaking(60 if turn.attempt == 1 else 3, 0.2)(turn)

    with Sandbox(agent, platform, max_message_length=64) as bot:
        post = bot.say("ann", "go", mention=True, wait=False)
        bot.wait(8)
        assert len(post.answers) > 2
        bot.restart()
        assert post.answer.text.split() == words(3, attempt=2)


def test_crashes_after_the_last_word_leave_one_answer_and_one_apology(platform):
    with Sandbox(speaking(1, 60), platform) as bot:
        post = bot.say("ann", "go", direct=True, wait=False)
        for _ in range(3):
            bot.wait(5)
            bot.crash()
            bot.start()
        bot.wait()
        assert [text.strip() for text in texts(post.answers)] == ["a3w0", FAILED]


def test_stop_ends_a_stream_and_leaves_what_was_shown(platform):
    with Sandbox(speaking(100, 1), platform) as bot:
        post = bot.say("ann", "go", direct=True, wait=False)
        bot.wait(3)
        assert bot.say("ann", "!stop", direct=True).answer.text == "Stopped."
        assert post.answer.text.split() == words(3)


def test_a_refused_edit_ends_in_one_message_with_the_whole_text(platform):
    with Sandbox(speaking(10, 1), platform) as bot:
        post = bot.say("ann", "go", direct=True, wait=False)
        bot.wait(1.5)
        bot.fail_next_sends("rejected")
        bot.wait()
        assert post.answer.text.split() == words(10)


def test_a_notice_shows_at_once_uses_up_no_reply_and_is_not_remembered():
    async def agent(turn):
        yield Notice("Searching")
        await asyncio.sleep(10)
        yield "found"

    with Sandbox(agent, "matrix") as bot:
        asked = bot.say("ann", "two", thread=bot.say("ann", "one", mention=True), wait=False)
        bot.wait(2)
        assert (asked.answer.text, asked.answer.is_notice, asked.answer.reply_to) == (
            "Searching",
            True,
            None,
        )
        bot.wait()
        assert asked.answers[1].reply_to == asked.id
        assert texts(asked.turn.history) == ["one", "found"]


@pytest.mark.parametrize(
    ("where", "streaming", "remembered"),
    [("matrix", True, ["shown"]), ("mattermost", False, []), ("email", None, [])],
)
def test_after_a_stop_the_history_has_only_what_was_shown(where, streaming, remembered):
    async def agent(turn):
        yield "shown"
        await asyncio.sleep(1.1)
        yield " and never sent"
        await asyncio.sleep(100 if turn.message.text == "long" else 0)

    settings = {} if streaming is None else {"streaming": streaming}
    with Sandbox(agent, where, **settings) as bot:
        root = bot.say("ann", "long", mention=True, wait=False)
        bot.wait(1.5)
        bot.say("ann", "!stop", thread=root)
        history = bot.say("ann", "next", thread=root).turn.history
    assert [entry.text for entry in history] == ["long", *remembered]
