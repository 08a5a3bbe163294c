import asyncio
import re

import pytest

from tests.support.agents import texts
from threadwise import AgentAway, File, Later, Question, State
from threadwise.domain.conversation import commands
from threadwise.testing import Sandbox

PLATFORMS = ["matrix", "mattermost", "email"]


def asking(*, acts=None, **question):
    async def agent(turn):
        if turn.choice:
            await (acts(turn) if acts else asyncio.sleep(0))
            yield f"{turn.choice.option} {turn.choice.data}"
        elif turn.message.text.startswith("deploy"):
            yield State({"step": 1})
            yield Question(f"{turn.message.text}?", data=turn.message.text, **question)
            raise AssertionError("a question ends the turn")
        else:
            yield f"re: {turn.message.text}"

    return agent


def choices(bot):
    return [turn.choice.option for turn in bot.turns if turn.choice]


@pytest.mark.parametrize("where", PLATFORMS)
def test_a_question_survives_a_kill_and_is_decided_once(where):
    with Sandbox(asking(), where) as bot:
        root = bot.say("ann", "deploy", mention=True)
        assert root.answer.text == f"deploy?\n\n1. yes\n2. no\n\n{commands.HOW_TO_CHOOSE}"
        bot.crash()
        first, second = (bot.say("ann", text, thread=root) for text in ("Yes!", "no"))
        bot.restart()
        assert (first.answer.text, second.answer.text) == ("yes deploy", "re: no")
        assert (first.reason, first.turn.trigger, first.turn.state) == (
            "choice",
            "choice",
            {"step": 1},
        )
        assert (first.turn.session, first.turn.choice.by) == (root.session, first.sender)
        if where != "email":
            assert bot.sent[0].text.endswith(
                f"2. no\n\n{first.turn.choice.by_name.strip('@')} chose **yes**."
            )


@pytest.mark.parametrize("where", PLATFORMS)
def test_only_those_named_decide_and_the_session_goes_on(where):
    with Sandbox(asking(who=[]), where) as bot:
        root = bot.say("ann", "deploy", mention=True, cc=["bo"])
        assert bot.say("bo", "yes", thread=root).answer.text == commands.MAY_NOT_DECIDE
        assert bot.say("ann", "wait, why?", thread=root).answer.text == "re: wait, why?"
        assert bot.say("ann", "2", thread=root).answer.text == "no deploy"


@pytest.mark.parametrize("where", PLATFORMS)
def test_a_question_expires_once(where):
    with Sandbox(asking(expires_seconds=4000), where) as bot:
        root = bot.say("ann", "deploy", mention=True)
        bot.wait(4001)
        assert bot.say("ann", "yes", thread=root).answer.text == "re: yes"
        assert (choices(bot), bot.sent[1].text, bot.sent[1].thread) == (
            [None],
            "None deploy",
            root.id,
        )
        assert bot.sent[0].text.endswith(commands.EXPIRED) == (where != "email")


@pytest.mark.parametrize("where", PLATFORMS)
@pytest.mark.parametrize("command", ["!reset", "!stop"])
def test_a_command_withdraws_it(where, command):
    with Sandbox(asking(), where) as bot:
        root = bot.say("ann", "deploy", mention=True)
        bot.say("ann", command, thread=root)
        late = bot.say("ann", "yes", thread=root)
        bot.wait(2 * 86_400)
        assert (late.answer.text, choices(bot)) == ("re: yes", [])
        assert late.turn.state == (None if command == "!reset" else {"step": 1})
        assert bot.sent[0].text.endswith(commands.WITHDRAWN) == (where != "email")


def test_a_reset_withdraws_the_question_of_a_turn_that_was_still_running(platform):
    async def slow(turn):
        await asyncio.sleep(5)
        return Question("Sure?")

    with Sandbox(slow, platform) as bot:
        root = bot.say("ann", "deploy", direct=True, wait=False)
        bot.say("ann", "!reset", direct=True)
        assert root.answer.text.endswith(commands.WITHDRAWN)
        assert bot.say("ann", "yes", direct=True).turn.trigger == "message"


def test_of_two_questions_a_bare_answer_decides_neither_and_a_reply_its_own(platform):
    with Sandbox(asking(), platform) as bot:
        first = bot.say("ann", "deploy a", direct=True)
        bot.say("ann", "deploy b", direct=True)
        assert bot.say("ann", "yes", direct=True).answer.text == "re: yes"
        assert (
            bot.say("ann", "yes", direct=True, reply_to=first.answer).answer.text == "yes deploy a"
        )
        assert bot.say("ann", "no", direct=True).answer.text == "no deploy b"


def test_with_no_options_any_text_answers_but_a_command(platform):
    with Sandbox(asking(options=[]), platform) as bot:
        root = bot.say("ann", "deploy", mention=True)
        assert bot.say("bo", "hm", thread=root).answer.text == "re: hm"
        assert bot.say("ann", "!help", thread=root).answer.text == commands.HELP
        assert bot.say("ann", "to Staging.", thread=root).answer.text == "to Staging. deploy"


async def hangs(turn):
    await asyncio.sleep(60)


async def is_cut_off(turn):
    raise AgentAway("HTTP 504")


@pytest.mark.parametrize(
    ("acts", "fault"), [(hangs, "crash"), (hangs, "stop"), (is_cut_off, "wait")]
)
def test_a_turn_after_a_choice_is_not_run_twice(platform, acts, fault):
    with Sandbox(asking(acts=acts), platform) as bot:
        bot.say("ann", "deploy", direct=True)
        answer = bot.say("ann", "yes", direct=True, wait=False)
        getattr(bot, fault)()
        bot.restart()
        assert (texts(answer.answers), choices(bot)) == ([commands.OUTCOME_UNKNOWN], ["yes"])


def test_a_choice_waits_for_an_agent_that_it_has_not_reached(platform):
    async def refuses_twice(turn):
        if len(bot.turns) < 4:
            raise AgentAway("connection refused", was_reached=False)

    with Sandbox(asking(acts=refuses_twice), platform) as bot:
        bot.say("ann", "deploy", direct=True)
        assert bot.say("ann", "yes", direct=True).answer.text == "yes deploy"


@pytest.mark.parametrize("where", PLATFORMS)
def test_someone_else_is_named_and_decides_in_the_askers_session(where):
    with Sandbox(asking(who=["bo"]), where, allow=["ann", "bo"]) as bot:
        root = bot.say("ann", "deploy", mention=True, cc=["bo"])
        assert re.search(r"For @?bo\S* to decide", root.answer.text)
        assert bot.say("ann", "yes", thread=root).reason == "may_not_decide"
        answer = bot.say("bo", "yes.", thread=root, mention=True, mentions=["ann"])
        assert (choices(bot), answer.turn.session) == (["yes"], root.session)


@pytest.mark.parametrize("where", PLATFORMS)
def test_who_never_widens_allow(where, caplog):
    with Sandbox(asking(who=["*"]), where, allow=["ann"]) as bot:
        root = bot.say("ann", "deploy", mention=True)
        assert bot.say("eve", "yes", thread=root).reason == "sender_not_allowed"
        assert choices(bot) == []
    with Sandbox(asking(who=["eve"]), where, allow=["ann"]) as bot:
        assert bot.say("ann", "deploy", mention=True).answer.text == commands.FAILED
    assert "who names 'eve'" in caplog.text


def test_a_bot_never_decides(platform):
    with Sandbox(asking(who=["*"]), platform, allow_bots=["robo"]) as bot:
        root = bot.say("ann", "deploy", mention=True)
        assert bot.say("robo", "yes", thread=root, mention=True).turn.trigger == "message"


@pytest.mark.parametrize("where", PLATFORMS)
@pytest.mark.parametrize(("after_seconds", "option"), [(590, "yes"), (610, None)])
def test_an_answer_given_while_the_gateway_was_down_counts_by_its_time(
    where, after_seconds, option
):
    with Sandbox(asking(expires_seconds=600), where) as bot:
        root = bot.say("ann", "deploy", mention=True)
        bot.crash()
        bot.wait(after_seconds)
        bot.say("ann", "yes", thread=root)
        bot.wait(5000)
        bot.restart()
        assert choices(bot) == [option]


def test_a_mail_answers_by_its_new_text_and_never_by_what_it_quotes():
    with Sandbox(asking(), "email") as bot:
        question = bot.say("ann", "deploy").answer
        bot.say("ann", "Hm.\n\nOn Monday, Bo <bo@example.org> wrote:\n> yes", reply_to=question)
        bot.say("ann", "> yes", reply_to=question)
        bot.say("ann", "No\n\nOn Monday, <bot@example.org> wrote:\n> 1. yes", reply_to=question)
        assert choices(bot) == ["no"]


@pytest.mark.parametrize("where", ["matrix", "email"])
def test_a_reply_to_a_closed_question_decides_no_other(where):
    with Sandbox(asking(), where) as bot:
        root = bot.say("ann", "deploy staging", mention=True)
        bot.say("ann", "deploy production", thread=root)
        for _ in range(2):
            again = bot.say("ann", "yes", thread=root, reply_to=root.answer)
        assert (again.answer.text, choices(bot)) == ("re: yes", ["yes"])
        assert bot.say("ann", "no", thread=root).answer.text == "no deploy production"


def test_talk_between_people_in_a_channel_answers_nothing():
    with Sandbox(asking(), "matrix", auto_thread=False) as bot:
        bot.say("ann", "deploy", mention=True)
        bot.say("ann", "yes", reply_to=bot.say("bo", "lunch?"))
        assert choices(bot) == []
        bot.say("ann", "yes")
        assert choices(bot) == ["yes"]


def test_any_text_is_not_one_for_others_and_brings_its_files(platform):
    with Sandbox(asking(options=()), platform) as bot:
        root = bot.say("ann", "deploy", mention=True)
        bot.say("ann", "lunch?", thread=root, mentions=["bo"])
        turn = bot.say("ann", "here", thread=root, files=[File("a.log", b"log")]).turn
        assert (choices(bot), [file.data for file in turn.message.files]) == (["here"], [b"log"])


@pytest.mark.parametrize(("options", "chosen"), [(("yes", "no"), ["yes"]), ((), [])])
def test_an_option_counts_anywhere_in_a_direct_chat(platform, options, chosen):
    with Sandbox(asking(options=options), platform) as bot:
        request = bot.say("ann", "deploy", direct=True)
        bot.say("ann", "yes", thread=request)
        assert choices(bot) == chosen


def test_options_that_are_each_other_s_numbers_are_not_numbered():
    with Sandbox(asking(options=("2", "4")), "mattermost") as bot:
        root = bot.say("ann", "deploy", mention=True)
        assert root.answer.text == f"deploy?\n\n- 2\n- 4\n\n{commands.HOW_TO_PICK}"
        for text in ("1", "2"):
            bot.say("ann", text, thread=root)
        assert (choices(bot), root.answer.text) == (
            ["2"],
            "deploy?\n\n- 2\n- 4\n\nann chose **2**.",
        )


@pytest.mark.parametrize(
    ("text", "counts"),
    [
        ("On Monday, Bot wrote:\n> deploy?\n>\n> 2. no\n\nyes", True),
        ("Hi,\n\nYes.\n\nThanks,\nAnn", True),
        ("Dear bot,\r\nyes\r\n\r\nBest regards", True),
        ("Yes\n\nbut not today\nAnn", False),
        ("Yes\n\nNot today,\nAnn", False),
        ("Bot wrote:\n> yes\n\nThanks", False),
        ("Only if this holds:\n\n> tests pass\n\nthen\nyes", False),
    ],
)
def test_a_mail_answers_without_its_courtesies_and_quotes(text, counts):
    with Sandbox(asking(), "email") as bot:
        bot.say("ann", text, thread=bot.say("ann", "deploy"))
        assert choices(bot) == ["yes"] * counts


def test_a_closed_question_still_fits_its_message(platform):
    option = "go " * 30 + "on"
    with Sandbox(asking(options=[option]), platform, max_message_length=200) as bot:
        root = bot.say("ann", "deploy " + "x" * 55, mention=True)
        bot.say("ann", "1", thread=root)
        shown = root.answer.text
        assert (len(shown), shown.endswith(f" chose **{option}**.")) == (200, True)


@pytest.mark.parametrize("stopper", ["ann", "bo", "cy"])
@pytest.mark.parametrize("is_put_off", [False, True])
def test_what_follows_an_approval_is_stopped_from_the_top_level_by_its_asker_or_decider(
    platform, stopper, is_put_off
):
    async def agent(turn):
        if turn.trigger == "message":
            return Question("Deploy?", who=["bo"])
        if turn.choice and is_put_off:
            return Later(1, "now")
        await asyncio.sleep(30)
        return "deployed"

    with Sandbox(agent, platform) as bot:
        root = bot.say("ann", "deploy", mention=True)
        bot.say("bo", "yes", thread=root, wait=False)
        bot.wait(5)
        bot.say(stopper, "!stop", mention=True)
        told = [commands.NOTHING_TO_STOP, "deployed"] if stopper == "cy" else [commands.STOPPED]
        assert texts(bot.sent[1:]) == told


def test_a_stop_at_the_top_level_withdraws_its_senders_questions_only_if_it_finds_no_turn(platform):
    with Sandbox(asking(acts=hangs), platform) as bot:
        mine = bot.say("ann", "deploy a", mention=True)
        others = [
            bot.say("bo", "deploy b", mention=True),
            bot.say("ann", "deploy c", mention=True, channel="other"),
        ]
        bot.say("ann", "yes", thread=bot.say("ann", "deploy d", mention=True), wait=False)
        bot.wait(1)
        for is_withdrawn in (False, True):
            assert bot.say("ann", "!stop", mention=True).answer.text == commands.STOPPED
            assert mine.answer.text.endswith(commands.WITHDRAWN) == is_withdrawn
        assert not any(root.answer.text.endswith(commands.WITHDRAWN) for root in others)


@pytest.mark.parametrize("when", ["queued", "running"])
def test_a_deleted_answer_stands_but_leaves_the_history(platform, when):
    async def agent(turn):
        if turn.message.text == "ask":
            yield Later(1, "busy")
            yield Question("Password?", options=[])
        elif turn.message.text != "next":
            await asyncio.sleep(30)
            yield f"got {len(turn.choice.option)}" if turn.choice else "done"

    with Sandbox(agent, platform) as bot:
        bot.say("ann", "ask", direct=True, wait=False)
        bot.wait(5)
        answer = bot.say("ann", "secret", direct=True, wait=False)
        bot.wait(1 if when == "queued" else 40)
        bot.delete(answer)
        history = texts(bot.say("ann", "next", direct=True).turn.history)
        assert (history[-3:], texts(bot.sent)[-1]) == (["busy", "done", "got 6"], "got 6")


def test_a_free_answer_is_not_repeated_in_a_post_that_an_earlier_version_worded(
    platform, monkeypatch
):
    with Sandbox(asking(options=[]), platform) as bot:
        root = bot.say("ann", "deploy", mention=True)
        monkeypatch.setattr(commands, "HOW_TO_ANSWER", "Just say.")
        bot.say("ann", "secret", thread=root)
        assert "Answered by" in bot.sent[0].text
        assert "secret" not in bot.sent[0].text
