import pytest

from tests.gateway.test_questions import asking, choices
from tests.support.agents import echo, texts
from threadwise import React
from threadwise.domain.conversation import commands
from threadwise.testing import Sandbox


def reactions(turn):
    return [(line.sender, line.text) for line in turn.context if line.kind == "reaction"]


@pytest.mark.parametrize("direct", [False, True])
def test_a_reaction_starts_no_turn_and_reaches_the_next_one_once(platform, direct):
    with Sandbox(echo, platform) as bot:
        root = bot.say("ann", "hi", mention=True, direct=direct)
        reaction = bot.react("ann", root.answer, "👍🏽")
        assert (reaction.verdict, reaction.reason, len(bot.turns)) == ("observe", "reaction", 1)
        bot.restart()
        assert reactions(bot.say("bo", "elsewhere", mention=True).turn) == []
        there = {"direct": True} if direct else {"thread": root}
        assert reactions(bot.say("ann", "more", **there).turn) == [(root.sender, "👍🏽")]
        assert reactions(bot.say("ann", "again", **there).turn) == []


def test_a_strangers_reaction_and_one_to_a_person_reach_no_agent(platform):
    with Sandbox(echo, platform, allow=["ann"]) as bot:
        root = bot.say("ann", "hi", mention=True)
        assert bot.react("eve", root.answer, "👎").reason == "sender_not_allowed"
        assert bot.react("ann", root, "🎉").verdict == "ignore"
        assert bot.say("ann", "more", thread=root).turn.context == ()


def test_a_reaction_that_is_taken_back_reaches_no_agent(platform):
    with Sandbox(echo, platform) as bot:
        root = bot.say("ann", "hi", mention=True)
        for _ in range(2):
            bot.delete(bot.react("ann", root.answer, "👎", wait=False), wait=False)
        bot.react("ann", root.answer, "👎")
        assert reactions(bot.say("ann", "more", thread=root).turn) == [(root.sender, "👎")]


@pytest.mark.parametrize(
    ("emoji", "option"),
    [
        *((emoji, "Yes") for emoji in ("👍", "👍️", "👍🏿", "✅", "2️⃣")),
        *((emoji, "No") for emoji in ("👎", "👎🏻", "❌", "1️⃣")),
        ("3️⃣", "Tomorrow"),
    ],
)
def test_a_reaction_answers_the_question_that_it_is_on(platform, emoji, option):
    with Sandbox(asking(options=["No", "Yes", "Tomorrow"]), platform) as bot:
        root = bot.say("ann", "deploy", mention=True)
        reaction = bot.react("ann", root.answer, emoji)
        assert (reaction.reason, reaction.turn.choice.by) == ("choice", root.sender)
        assert (reaction.answer.text, reaction.answer.thread) == (f"{option} deploy", root.id)
        assert root.answer.text.endswith(f"chose **{option}**.")


def test_only_the_first_fitting_reaction_of_one_who_may_decide_counts(platform):
    with Sandbox(asking(who=["bo"]), platform) as bot:
        root = bot.say("ann", "deploy", mention=True)
        other = bot.say("ann", "why?", thread=root).answer
        assert bot.react("ann", root.answer, "👍").answer.text == commands.MAY_NOT_DECIDE
        for post, emoji in [(root.answer, "🎉"), (root.answer, "3️⃣"), (other, "👍")]:
            assert bot.react("bo", post, emoji).reason == "reaction"
        bot.crash()
        for emoji in ("👎", "👍"):
            bot.react("bo", root.answer, emoji)
        bot.restart()
        assert choices(bot) == ["no"]


async def looks(turn):
    yield React("👀")
    yield React("👀")
    yield "done"


@pytest.mark.parametrize("direct", [False, True])
@pytest.mark.parametrize("fault", ["not_sent", "response_lost"])
def test_the_bot_reacts_once_to_the_message_that_it_answers(platform, direct, fault):
    with Sandbox(looks, platform) as bot:
        root = bot.say("ann", "hi", mention=True, direct=direct)
        bot.fail_next_sends(fault)
        reply = bot.say("ann", "more", thread=root)
        assert (root.reactions, reply.reactions) == (["👀"], ["👀"])
        assert texts(bot.sent) == ["done", "done"]


def test_a_refused_reaction_costs_no_answer(platform):
    with Sandbox(looks, platform) as bot:
        bot.fail_next_sends("rejected")
        post = bot.say("ann", "hi", mention=True)
        assert (post.reactions, post.answer.text) == ([], "done")


def test_mail_has_no_reactions():
    with Sandbox(looks, "email") as bot:
        post = bot.say("ann", "hi")
        assert (post.reactions, post.answer.text) == ([], "done")
        with pytest.raises(ValueError, match="a mail cannot be reacted to"):
            bot.react("ann", post.answer, "👍")
