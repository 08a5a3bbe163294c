"""Whatever people do, the settings that routed it replay it the same way."""

import random

import pytest
from attrs import evolve

from tests.operating.asking import Asker
from threadwise import File
from threadwise.adapters.store.records.sql import SqlRecords
from threadwise.app.operations.platforms import replayers
from threadwise.domain.audit.replay import replay
from threadwise.testing import Sandbox

FILE = File("a.txt", b"a")
LINES = ["ask this", "ask this", "yes", "yes", "hello", "!help", ""]


def move(bot, chance):
    person, text = chance.choice(["ann", "ann", "bo", "eve"]), chance.choice(LINES)
    post = chance.choice([None, *bot.sent[-2:]])
    if post and chance.random() < 0.3:
        bot.react(person, post, chance.choice("👍👀"), wait=False)
    else:
        files = [] if text else [FILE]
        mention, thread = chance.random() < 0.4, chance.choice([None, post])
        bot.say(person, text, mention=mention, thread=thread, files=files, wait=False)
    bot.wait(chance.choice([0.1, 0.5, 3]))


@pytest.mark.parametrize("platform", ["matrix", "mattermost"])
@pytest.mark.parametrize("auto_thread", [True, False])
def test_choices_reactions_and_bursts_replay_as_they_were(platform, auto_thread):
    chance = random.Random(1)
    settings = {"allow": ["ann", "bo"], "gather_seconds": 1.5, "auto_thread": auto_thread}
    with Sandbox(Asker(), platform, **settings) as bot:
        bot.say("ann", "hello", mention=True, wait=False)
        bot.say("ann", "for you", mentions=["bo"], files=[FILE], wait=False)  # it ends her burst
        bot.say("ann", "hello")
        for number in range(200):
            if number % 100 == 50:
                bot.crash()
            elif number % 100 == 70:
                bot.restart()
            move(bot, chance)
        traffic = bot._clock._loop.run_until_complete(SqlRecords(bot._database).traffic())
        policy = bot._server.dialect.rules.policy
    reasons = {record.reason for record in traffic[platform]}
    assert reasons >= {"choice", "may_not_decide", "reaction", "gathered", "not_addressed"}
    difference = replay(traffic[platform], policy, replayers())
    assert (difference.verdicts, difference.merges, difference.splits) == ((), (), ())


@pytest.mark.parametrize("platform", ["matrix", "mattermost"])
def test_a_ghosts_loop_ends_across_a_restart_and_replays_as_it_was(platform):
    async def agent(turn):
        return f"Answer {len(turn.history)}"

    with Sandbox(agent, platform, allow=["ann", "ghost"], max_bot_turns=2) as bot:
        root = bot.say("ann", "hello", mention=True)
        for _ in range(4):
            bot.say("ghost", f"<bot> {bot.sent[-1].text}", thread=root)
            bot.restart()
        traffic = bot._clock._loop.run_until_complete(SqlRecords(bot._database).traffic())[platform]
        policy = bot._server.dialect.rules.policy
    ghosts = [record for record in traffic if "ghost" in record.sender]
    assert [record.verdict for record in ghosts] == ["answer"] * 2 + ["ignore"] * 2
    assert ghosts[-1].reason == "repeats_bot"
    assert replay(traffic, policy, replayers()).verdicts == ()
    assert len(replay(traffic, evolve(policy, max_bot_turns=3), replayers()).verdicts) == 1
