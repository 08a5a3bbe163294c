import asyncio

import pytest

from tests.support.agents import echo, texts
from threadwise import Notice
from threadwise.domain.email.addresses import Mailbox
from threadwise.domain.email.mail import Mail
from threadwise.testing import Sandbox


def test_a_turn_is_mailed_the_moment_it_ends_and_neither_progress_nor_waiting_is():
    async def agent(turn):
        yield Notice("Searching")
        await asyncio.sleep(5)
        yield await echo(turn)

    with Sandbox(agent, "email") as bot:
        bot.say("ann", "two", reply_to=bot.say("ann", "one", wait=False), wait=False)
        bot.wait(5.1)
        assert texts(bot.sent) == ["re: one"]
        bot.wait()
        assert texts(bot.sent) == ["re: one", "re: two"]


def test_a_fold_leaves_after_twelve_quiet_seconds_or_ninety_in_all():
    with Sandbox(echo, "email") as bot:
        bot.send("alone", to="ann", wait=False)
        bot.wait(11.9)
        assert bot.sent == []
        bot.wait(0.2)
        assert texts(bot.sent) == ["alone"]
        for number in range(9):
            bot.send(str(number), to="ann", wait=False)
            bot.wait(9.99)
        assert len(bot.sent) == 1
        bot.wait(0.2)
        assert bot.sent[1].text.split() == list("012345678")


def test_past_the_hourly_cap_a_correspondent_waits_and_is_then_answered():
    with Sandbox(echo, "email", max_answers_per_hour=1) as bot:
        for sender, text in [("ann", "one"), ("ann", "two"), ("bo", "three")]:
            bot.say(sender, text, wait=False)
        bot.wait(3590)
        assert sorted(texts(bot.sent)) == ["re: one", "re: three"]
        bot.wait(20)
        assert texts(bot.sent)[2:] == ["re: two"]


@pytest.mark.parametrize("arrives", ["between the tries", "during the retry"])
def test_a_bounce_around_a_retry_leaves_the_mail_delivered_and_bounced(arrives):
    with Sandbox(echo, "email") as bot:
        bot.fail_next_sends("response_lost")
        bot.say("ann", "hi", wait=False)
        bounce = Mail(
            authors=(Mailbox("mailer-daemon@example.org"),),
            automatic="bounce",
            bounced_ids=(bot.sent[0].id,),
        )
        perform = bot._server.perform

        def arrive():
            bot._server._events.append(bounce)
            bot._server._announce()

        async def bouncing(step):
            arrive()
            await asyncio.sleep(0.1)
            return await perform(step)

        if arrives == "during the retry":
            bot._server.perform = bouncing
        else:
            arrive()
        bot.wait()
        ((state, error),) = bot._database._connection.execute("SELECT state, error FROM jobs")
    assert (state, error.partition(":")[0]) == ("done", "bounced")
