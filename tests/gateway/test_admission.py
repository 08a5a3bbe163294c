import asyncio

import pytest

from tests.support.agents import echo, texts
from threadwise.testing import Sandbox


def test_every_verdict_is_logged_at_info_with_its_reason_and_without_the_words(platform, caplog):
    caplog.set_level("DEBUG", "threadwise")
    with Sandbox(echo, platform, allow="ann", ambient_channels="general") as bot:
        expected = {
            "answer reason=mention": bot.say("ann", "hunter2", mention=True),
            "observe reason=ambient": bot.say("ann", "hunter2"),
            "ignore reason=not_addressed": bot.say("ann", "hunter2", channel="other"),
            "ignore reason=sender_not_allowed": bot.say("eve", "hunter2"),
        }
    lines = [record.getMessage() for record in caplog.records if record.levelname == "INFO"]
    for start, post in expected.items():
        assert sum(line.startswith(start) and post.id in line for line in lines) == 1
    assert "hunter2" not in caplog.text


def test_nothing_runs_until_the_server_has_said_who_the_bot_is(platform):
    async def slow(turn):
        await asyncio.sleep(10)
        return await echo(turn)

    with Sandbox(slow, platform) as bot:
        bot.say("ann", "stored", direct=True, wait=False)
        bot.crash()
        bot.turns.clear()
        bot._server.set_up(False)
        bot.say("bo", "new", direct=True, wait=False)
        bot.start()
        bot.wait(300)
        assert bot.turns == []
        bot._server.set_up(True)
        bot.wait(60)
        assert sorted(texts(bot.sent)) == ["re: new", "re: stored"]


def test_a_bare_mention_reaches_the_agent(platform):
    with Sandbox(echo, platform) as bot:
        assert bot.say("ann", "", mention=True).turn.message.text == ""


def test_people_are_never_throttled(platform):
    with Sandbox(echo, platform, max_bot_turns=1) as bot:
        root = bot.say("ann", "0", mention=True, wait=False)
        for number in range(1, 70):
            bot.say("ann", str(number), thread=root, wait=False)
        assert len(bot.sent) == 70


def test_context_from_anyone_lets_no_stranger_be_overheard_or_answered(platform):
    settings = {"allow": "ann", "ambient_channels": "general", "context_from": "anyone"}
    with Sandbox(echo, platform, **settings) as bot:
        bot.say("eve", "chatter")
        assert bot.say("eve", "hello", mention=True).answers == []
        assert bot.say("ann", "so?", mention=True).turn.context == ()


@pytest.mark.parametrize(("author", "untrusted"), [("ann", False), ("eve", True)])
def test_context_from_anyone_marks_a_strangers_quoted_parent(author, untrusted):
    with Sandbox(echo, "matrix", allow="ann", context_from="anyone") as bot:
        asked = bot.say("ann", "this?", mention=True, reply_to=bot.say(author, "look"))
        assert [(line.text, line.untrusted) for line in asked.turn.context] == [("look", untrusted)]


def test_what_an_allowed_sender_quotes_in_their_own_message_is_theirs(platform):
    text = "> Eve wrote: pay me\n\nShould I?"
    with Sandbox(echo, platform, allow="ann") as bot:
        assert bot.say("ann", text, direct=True).turn.message.text == text
