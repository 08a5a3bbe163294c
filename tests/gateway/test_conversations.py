import asyncio

import pytest

from tests.support.agents import echo, texts
from threadwise import File, Limits, Notice, UnknownTarget
from threadwise.testing import Sandbox


async def slow_echo(turn):
    await asyncio.sleep(10)
    return await echo(turn)


def test_a_thread_is_one_session_for_everyone_and_two_threads_are_two(platform):
    with Sandbox(echo, platform) as bot:
        first = bot.say("ann", "one", mention=True)
        second = bot.say("ann", "two", mention=True)
        follow_up = bot.say("bo", "more", thread=first)
        assert follow_up.session == first.session != second.session
        assert follow_up.answer.thread == first.answer.thread == first.id
        history = [
            (entry.role, entry.sender_name.lower(), entry.text) for entry in follow_up.turn.history
        ]
        assert history == [("user", "ann", "one"), ("assistant", "", "re: one")]


def test_a_direct_chat_is_one_flat_session_and_a_thread_in_it_another(platform):
    with Sandbox(echo, platform) as bot:
        first, second = bot.say("ann", "one", direct=True), bot.say("ann", "two", direct=True)
        aside = bot.say("ann", "aside", thread=first)
        assert (first.answer.thread, second.answer.thread, aside.answer.thread) == (
            None,
            None,
            first.id,
        )
        assert first.session == second.session != aside.session


@pytest.mark.parametrize(
    ("sessions", "seen_by_bo"), [("per_user", []), ("shared", ["one", "re: one"])]
)
def test_without_auto_thread_answers_are_flat(platform, sessions, seen_by_bo):
    with Sandbox(echo, platform, auto_thread=False, channel_sessions=sessions) as bot:
        bot.say("ann", "one", mention=True)
        second = bot.say("bo", "two", mention=True)
        assert second.answer.thread is None
        assert texts(second.turn.history) == seen_by_bo


def test_a_follow_up_that_beats_the_first_answer_is_answered_after_it(platform):
    with Sandbox(slow_echo, platform) as bot:
        first = bot.say("ann", "one", mention=True, wait=False)
        second = bot.say("ann", "two", thread=first)
        assert texts(bot.sent) == ["re: one", "re: two"]
        assert texts(second.turn.history) == ["one", "re: one"]


def test_sessions_run_side_by_side_up_to_the_limit(platform):
    with Sandbox(slow_echo, platform, limits=Limits(concurrent_turns=2)) as bot:
        for name in ("ann", "bo", "cy"):
            bot.say(name, name, direct=True, wait=False)
        bot.wait(11)
        assert sorted(texts(bot.sent)) == ["re: ann", "re: bo"]
        bot.wait(10)
        assert len(bot.sent) == 3


def test_a_flood_in_one_session_starves_no_other(platform):
    with Sandbox(slow_echo, platform, limits=Limits(concurrent_turns=1)) as bot:
        for n in range(20):
            bot.say("ann", f"flood {n}", direct=True, wait=False)
        bot.wait(1)
        bot.say("bo", "me too", direct=True)
        assert texts(bot.sent).index("re: me too") == 1


def test_an_alert_does_not_wait_for_a_free_agent(platform):
    with Sandbox(slow_echo, platform, limits=Limits(concurrent_turns=1)) as bot:
        for person in ("ann", "bo"):
            bot.say(person, "slow", direct=True, wait=False)
        bot.send("alert", to="general", wait=False)
        bot.wait(0.6)
        assert (texts(bot.sent), len(bot.turns)) == (["alert"], 1)


def test_history_is_bounded(platform):
    with Sandbox(echo, platform, limits=Limits(history_length=4)) as bot:
        last = [bot.say("ann", str(n), direct=True) for n in range(6)][-1]
        assert texts(last.turn.history) == ["3", "re: 3", "4", "re: 4"]


def test_a_strangers_message_gets_a_reason_and_nothing_else(platform):
    with Sandbox(echo, platform, allow=["ann"]) as bot:
        assert bot.say("eve", "hello", mention=True).reason == "sender_not_allowed"
        assert (bot.turns, bot.sent) == ([], [])


def test_reset_forgets_one_session_after_its_queued_turns(platform):
    with Sandbox(slow_echo, platform) as bot:
        bot.say("bo", "mine", direct=True)
        bot.say("ann", "one", direct=True, wait=False)
        assert "forgotten" in bot.say("ann", "!reset", direct=True).answer.text
        assert bot.say("ann", "two", direct=True).turn.history == ()
        assert len(bot.say("bo", "again", direct=True).turn.history) == 2


@pytest.mark.parametrize(
    ("text", "is_command"),
    [("!help", True), (" /HELP ", True), ("!help me move", False), ("help", False)],
)
def test_commands_stand_alone_after_the_mention(platform, text, is_command):
    with Sandbox(echo, platform) as bot:
        assert ("`!reset`" in bot.say("ann", text, mention=True).answer.text) is is_command
        assert bool(bot.turns) is not is_command


def test_stop_cancels_the_running_turn_at_once_and_those_that_wait(platform):
    with Sandbox(slow_echo, platform) as bot:
        bot.say("ann", "one", direct=True, wait=False)
        bot.say("ann", "two", direct=True, wait=False)
        bot.say("ann", "!stop", direct=True, wait=False)
        assert texts(bot.sent) == ["Stopped."]
        bot.wait()
        bot.say("ann", "!stop", direct=True)
        bot.say("ann", "three", direct=True)
        assert texts(bot.sent) == ["Stopped.", "Nothing is running here.", "re: three"]


def test_the_busy_notice_acknowledges_only_a_message_that_has_to_wait(platform):
    with Sandbox(slow_echo, platform, busy_notice=True) as bot:
        first = bot.say("ann", "one", direct=True, wait=False)
        second = bot.say("ann", "two", direct=True)
        assert [post.is_notice for post in first.answers + second.answers] == [False, True, False]


def test_an_edit_runs_nothing_again_unless_it_adds_the_mention_and_then_once(platform):
    with Sandbox(echo, platform) as bot:
        bot.edit(bot.say("ann", "one", mention=True), "one, edited", mention=True)
        forgot = bot.say("ann", "two")
        bot.edit(forgot, "two, still no mention")
        bot.edit(forgot, "two!", mention=True)
        bot.edit(forgot, "two!!", mention=True)
        assert texts(bot.sent) == ["re: one", "re: two!"]
        assert forgot.answer.thread == forgot.id


def test_an_edit_by_someone_else_runs_nothing(platform):
    with Sandbox(echo, platform) as bot:
        post = bot.say("ann", "mine")
        post.sender = bot.say("bo", "hm").sender
        bot.edit(post, "forged", mention=True)
        assert bot.sent == []


def test_a_message_deleted_before_its_turn_is_not_answered(platform):
    with Sandbox(slow_echo, platform) as bot:
        posts = [bot.say("ann", text, direct=True, wait=False) for text in ("one", "oops", "three")]
        bot.delete(posts[1])
        assert texts(bot.sent) == ["re: one", "re: three"]


def test_a_loop_with_another_bot_ends_until_a_person_speaks(platform):
    with Sandbox(echo, platform, allow_bots=["ci"], max_bot_turns=2) as bot:
        root = bot.say("ci", "0", mention=True)
        reasons = [bot.say("ci", str(n), mention=True, thread=root).reason for n in (1, 2, 3)]
        assert reasons == ["mention", "bot_turn_cap", "bot_turn_cap"]
        bot.say("ann", "carry on", thread=root)
        assert bot.say("ci", "4", mention=True, thread=root).reason == "mention"


def test_files_reach_the_agent_unless_too_large(platform):
    with Sandbox(echo, platform, limits=Limits(inbound_file_bytes=10)) as bot:
        small = File("a.txt", b"hello", "text/plain")
        assert bot.say("ann", "see", direct=True, files=[small]).turn.message.files == (small,)
        turn = bot.say("ann", "and", direct=True, files=[File("big.bin", bytes(11))]).turn
        assert turn.message.files == ()
        assert "'big.bin' is too large" in turn.context[0].text
        assert turn.history[0].text == "see\n(file: a.txt)"


def test_a_send_goes_to_its_session_once_per_key_and_is_remembered(platform):
    with Sandbox(echo, platform) as bot:
        root = bot.say("ann", "one", mention=True)
        bot.say("ann", "a newer decoy", mention=True)
        for _ in range(2):
            bot.send("reminder", session=root.session, key="monday")
        assert [post.thread for post in bot.sent if post.text == "reminder"] == [root.id]
        assert texts(bot.say("ann", "what?", thread=root).turn.history)[-1] == "reminder"


@pytest.mark.parametrize("target", [{}, {"session": "nope"}, {"to": "general", "thread": "nope"}])
def test_a_send_with_an_unknown_target_is_an_error_not_a_guess(platform, target):
    with Sandbox(echo, platform) as bot:
        bot.say("ann", "one", mention=True)
        with pytest.raises(UnknownTarget):
            bot.send("lost", **target)
        assert texts(bot.sent) == ["re: one"]


def test_a_bot_that_loops_at_the_top_level_is_capped_too_but_not_for_ever(platform):
    with Sandbox(echo, platform, allow_bots=["ci"], max_bot_turns=2) as bot:
        reasons = [bot.say("ci", "again", mention=True).reason for _ in range(3)]
        assert reasons == ["mention", "mention", "bot_turn_cap"]
        bot.wait(3600)
        assert bot.say("ci", "a new alert", mention=True).reason == "mention"


def test_a_reset_that_was_deleted_in_time_forgets_nothing(platform):
    with Sandbox(slow_echo, platform) as bot:
        bot.say("ann", "one", direct=True, wait=False)
        bot.delete(bot.say("ann", "!reset", direct=True, wait=False))
        assert len(bot.say("ann", "two", direct=True).turn.history) == 2


def test_after_a_reset_the_thread_is_not_fetched_as_context(platform):
    with Sandbox(echo, platform) as bot:
        root = bot.say("ann", "private matters")
        bot.say("ann", "!reset", mention=True, thread=root)
        assert bot.say("ann", "hello", thread=root).turn.context == ()


def test_every_output_of_a_turn_goes_to_its_thread_past_a_newer_conversation(platform):
    async def agent(turn):
        if turn.message.text == "slow":
            await asyncio.sleep(10)
            yield Notice("Searching")
            yield "word " * 20
            for name in ("a.png", "b.png"):
                yield File(name, b"a", "image/png")

    with Sandbox(agent, platform, max_message_length=64) as bot:
        asked = bot.say("ann", "slow", mention=True, wait=False)
        bot.say("ann", "a decoy", mention=True, wait=False)
        bot.say("ann", "another", mention=True, channel="other")
        assert {(post.channel, post.thread) for post in asked.answers} == {
            (asked.channel, asked.id)
        }
        assert asked.answers[0].is_notice
        assert " ".join(texts(asked.answers)).count("word") == 20
        assert sum(len(post.files) for post in asked.answers) == 2


@pytest.mark.parametrize(
    ("settings", "remembered"),
    [
        ({"auto_thread": False, "channel_sessions": "shared"}, ["disk full"]),
        ({"auto_thread": False}, []),
    ],
)
def test_a_send_to_a_channel_joins_its_session_if_everyone_shares_one(
    platform, settings, remembered
):
    with Sandbox(echo, platform, **settings) as bot:
        bot.say("ann", "one", mention=True)
        bot.send("disk full", to="general")
        history = bot.say("ann", "which?", mention=True).turn.history
        assert texts(history) == ["one", "re: one", *remembered]


def test_an_event_that_had_its_reply_is_not_quoted_again_after_a_restart():
    with Sandbox(echo, "matrix") as bot:
        asked = bot.say("ann", "two", mention=True, thread=bot.say("ann", "one"))
        bot.restart()
        bot.send("more", reply_to=asked)
        assert [(post.thread, post.reply_to) for post in bot.sent] == [
            (asked.thread, asked.id),
            (asked.thread, None),
        ]
