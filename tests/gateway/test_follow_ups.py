"""People who type in bursts, change their minds, and say stop."""

import asyncio

import pytest

from tests.support.agents import echo, texts
from tests.support.running import serving
from threadwise import AgentAway, File
from threadwise.adapters.agents.prompt import chat_messages
from threadwise.adapters.store.records.sql import SqlRecords
from threadwise.domain.conversation import commands
from threadwise.ports.agent import AgentRefused
from threadwise.testing import FakeClock, MemoryAccount, MemoryStore, Sandbox


async def slow(turn):
    await asyncio.sleep(30)
    return await echo(turn)


def burst(bot, *lines, sender="ann", apart=1, **options):
    posts = []
    for line in lines:
        posts.append(bot.say(sender, line, wait=False, **options))
        bot.wait(apart)
    return posts


def asked(bot):
    return [turn.message.text for turn in bot.turns]


@pytest.mark.parametrize("is_killed", [False, True])
def test_quick_lines_are_one_turn_answered_at_the_last(platform, is_killed):
    with Sandbox(echo, platform, gather_seconds=1.5) as bot:
        posts = burst(bot, "one", "two", "three", direct=True)
        bot.restart() if is_killed else bot.wait()
        assert [texts(post.answers) for post in posts] == [[], [], ["re: one\ntwo\nthree"]]
        assert [post.verdict for post in posts] == ["answer"] * 3
        assert texts(bot.say("ann", "next", direct=True).turn.history) == [
            "one\ntwo\nthree",
            "re: one\ntwo\nthree",
        ]


def test_lines_behind_a_running_turn_are_gathered_but_never_two_people_or_a_command(platform):
    with Sandbox(slow, platform, gather_seconds=1.5) as bot:
        (root,) = burst(bot, "first", mention=True, apart=3)
        for sender, line in zip("aabaaaa", ["1", "2", "3", "4", "!reset", "5", "6"], strict=True):
            burst(bot, line, sender={"a": "ann", "b": "bo"}[sender], thread=root, apart=3)
        bot.wait()
        assert asked(bot) == ["first", "1\n2", "3", "4", "5\n6"]


def test_top_level_lines_after_a_mention_belong_to_it_until_a_pause(platform):
    with Sandbox(echo, platform, gather_seconds=1.5) as bot:
        (root,) = burst(bot, "deploy", mention=True, apart=0.5)
        (other,) = burst(bot, "lunch?", sender="bo", apart=0.5)
        lines = burst(bot, "to staging", "please", apart=1)
        bot.wait(1)
        chatter = bot.say("ann", "anyway")
        assert (asked(bot), bot.sent[0].thread) == (["deploy\nto staging\nplease"], root.id)
        assert [post.reason for post in (*lines, other, chatter)] == ["gathered"] * 2 + [
            "not_addressed"
        ] * 2
        assert bot.turns[0].context == ()


@pytest.mark.parametrize("direct", [False, True])
def test_a_file_comes_with_its_caption(platform, direct):
    with Sandbox(echo, platform, gather_seconds=1.5) as bot:
        burst(bot, "", files=[File("graph.png", b"png")], direct=direct)
        bot.say("ann", "what is this?", mention=True, direct=direct)
        (turn,) = bot.turns
        assert (turn.message.text, [f.data for f in turn.message.files]) == (
            "what is this?",
            [b"png"],
        )


def test_a_burst_without_end_is_cut_into_turns(platform):
    with Sandbox(echo, platform, gather_seconds=1.5) as bot:
        burst(bot, *map(str, range(25)), direct=True)
        bot.wait()
        assert [text.split() for text in asked(bot)] == [
            list(map(str, r)) for r in (range(20), range(20, 25))
        ]


def change(bot, post, text):
    bot.edit(post, text, wait=False) if text else bot.delete(post, wait=False)


@pytest.mark.parametrize("number", range(3))
@pytest.mark.parametrize("text", ["edited", None])
@pytest.mark.parametrize("gather_seconds", [0, 1.5])
def test_what_waits_runs_as_edited_and_not_if_deleted(platform, number, text, gather_seconds):
    with Sandbox(slow, platform, gather_seconds=gather_seconds) as bot:
        burst(bot, "running", direct=True, apart=2)
        lines = ["a", "b", "c"]
        change(bot, burst(bot, *lines, direct=True)[number], text)
        bot.wait()
        lines[number : number + 1] = [text] if text else []
        assert asked(bot)[1:] == (["\n".join(lines)] if gather_seconds else lines)


@pytest.mark.parametrize(("text", "answers"), [("staging", ["re: staging"]), (None, [])])
def test_that_holds_while_the_agent_is_away_too(platform, text, answers):
    async def agent(turn):
        if len(bot.turns) == 1:
            raise AgentAway("HTTP 503", 3)
        return await echo(turn)

    with Sandbox(agent, platform) as bot:
        change(bot, *burst(bot, "production", direct=True), text)
        bot.wait()
        assert texts(bot.sent) == answers


@pytest.mark.parametrize("when", [10, 100])
@pytest.mark.parametrize("number", range(2))
def test_a_deleted_message_leaves_the_history(platform, when, number):
    with Sandbox(slow, platform, gather_seconds=1.5) as bot:
        posts = burst(bot, "zero", "one", direct=True)
        bot.wait(when)
        bot.delete(posts[number])
        history = bot.say("ann", "next", direct=True).turn.history
        assert [entry.text for entry in history if entry.role == "user"] == [posts[1 - number].text]


def test_a_stopped_burst_stays_stopped_if_its_last_line_is_deleted(platform):
    clock, account = FakeClock(), MemoryAccount(platform, gather_seconds=5)

    async def main():
        async with serving(echo, account, store=MemoryStore(clock), clock=clock):
            posts = [account.say("ann", text, direct=True) for text in ("one", "two", "!stop")]
            account._server.publish(posts[1], "deleted")
            await asyncio.sleep(60)

    clock.run(main())
    assert texts(account.sent) == [commands.STOPPED]


def test_what_is_left_of_a_burst_does_not_join_another_persons_entry(platform):
    async def silent(turn):
        return ""

    with Sandbox(silent, platform, gather_seconds=1.5) as bot:
        (root,) = burst(bot, "one", mention=True)
        (last,) = burst(bot, "two", thread=root, apart=10)
        bot.say("bo", "mine", thread=root)
        bot.delete(last)
        assert texts(bot.say("ann", "next", thread=root).turn.history) == ["one", "mine"]


def test_a_model_is_still_told_what_came_with_a_deleted_message(platform):
    with Sandbox(echo, platform) as bot:
        root = bot.say("bo", "the disk is full")
        bot.delete(bot.say("ann", "why?", thread=root, mention=True))
        turn = bot.say("ann", "what now?", thread=root).turn
        messages = chat_messages(turn, system_prompt="", history_characters=999, images=False)
        assert [each["role"] for each in messages] == ["user", "assistant", "user"]
        assert "the disk is full" in messages[0]["content"]


def test_retry_does_not_answer_a_deleted_message(platform):
    async def refuses(turn):
        raise AgentRefused("HTTP 400")

    with Sandbox(refuses, platform) as bot:
        post = bot.say("ann", "secret", direct=True)
        bot.delete(post)
        assert not bot._clock._loop.run_until_complete(
            SqlRecords(bot._database).retry(post.turn.id)
        )


@pytest.mark.parametrize("where", ["matrix", "mattermost", "email"])
def test_a_stop_ends_the_waiting_turns_too(where):
    with Sandbox(slow, where) as bot:
        (root,) = burst(bot, "running", mention=True)
        burst(bot, "waiting", "too", "!stop", "after", thread=root)
        bot.wait()
        assert texts(bot.sent) == [commands.STOPPED, "re: after"]


def test_a_stop_at_the_top_level_stops_its_senders_turns_in_that_channel(platform):
    with Sandbox(slow, platform) as bot:
        (root,) = burst(bot, "mine", mention=True)
        burst(bot, "also mine", mention=True)
        burst(bot, "theirs", sender="bo", thread=root)
        burst(bot, "elsewhere", mention=True, channel="other")
        bot.say("ann", "!stop", mention=True)
        assert sorted(texts(bot.sent)) == [commands.STOPPED, "re: elsewhere", "re: theirs"]


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_burst_that_runs_again_does_so_without_its_deleted_last_line(platform, is_killed):
    async def agent(turn):
        await asyncio.sleep(30)
        if len(bot.turns) == 1:
            raise AgentAway("HTTP 503")
        return await echo(turn)

    with Sandbox(agent, platform, gather_seconds=1.5) as bot:
        *_, last = burst(bot, "one", "two", "secret", direct=True)
        bot.wait(5)
        bot.delete(last, wait=False)
        bot.wait(1)
        bot.restart() if is_killed else bot.wait()
        assert asked(bot) == ["one\ntwo\nsecret", "one\ntwo"]
        assert texts(bot.say("ann", "next", direct=True).turn.history) == [
            "one\ntwo",
            "re: one\ntwo",
        ]


def test_a_file_that_was_deleted_before_the_mention_stays_out(platform):
    with Sandbox(echo, platform, gather_seconds=5) as bot:
        posts = [bot.say("ann", "", files=[File(name, b"x")], wait=False) for name in "ab"]
        bot.delete(posts[0], wait=False)
        turn = bot.say("ann", "look", mention=True).turn
        assert [file.name for file in turn.message.files] == ["b"]
