import asyncio
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.agents import echo, texts
from threadwise import AgentAway, File, Gateway, Later, Question
from threadwise.domain.conversation.answer import BadOutput
from threadwise.domain.conversation.commands import FAILED
from threadwise.testing import FakeClock, MemoryAccount, MemoryStore, Sandbox
from threadwise.testing.clock import START
from threadwise.testing.strategies import conversations


@settings(max_examples=60)
@given(conversations(("ann", "bo", "eve")), st.sampled_from(["matrix", "mattermost", "email"]))
def test_in_any_conversation_each_admitted_message_gets_one_answer_and_strangers_none(
    conversation, platform
):
    with Sandbox(echo, platform, allow=["ann", "bo"]) as bot:
        posts = conversation.play(bot)
        for post in posts:
            numbers = [answer.text.split()[1] for answer in post.answers]
            assert numbers == [post.text.split()[0]] * (post.verdict == "answer")
        strangers = {post.text.split()[0] for post in posts if "eve" in post.sender}
        heard = [
            line.text for turn in bot.turns for line in (turn.message, *turn.context, *turn.history)
        ]
        assert not strangers.intersection(" ".join(heard).split())


def test_mail_has_subjects_recipients_files_and_folding():
    with Sandbox(echo, "email") as bot:
        file = File("a.txt", b"a", "text/plain")
        first = bot.say("ann", "one", subject="Plan", cc=["bo"], files=[file])
        assert (first.answer.subject, first.answer.to, first.answer.cc) == (
            "Re: Plan",
            ("ann@example.org",),
            ("bo@example.org",),
        )
        assert first.turn.message.files == (file,)
        assert bot.say("ann", "two", reply_to=first.answer).session == first.session
        for part in ("a", "b"):
            bot.send(part, thread=first, wait=False)
            bot.wait(11)
        bot.restart()
        assert texts(bot.sent)[2:] == ["a\n\nb"]


def test_a_failure_shows_the_threads_with_their_reasons():
    with pytest.raises(AssertionError) as failure, Sandbox(echo, "matrix") as bot:
        _ = bot.say("ann", "hello").answer
    assert "0 answers to 'hello' (not_addressed)" in str(failure.value)
    assert "$1 @ann:example.org: hello  [ignore: not_addressed]" in failure.value.__notes__[0]


def test_the_parts_work_without_the_sandbox():
    clock, account = FakeClock(), MemoryAccount("mattermost")

    async def slow(turn):
        await asyncio.sleep(200)
        return "done"

    async def scenario():
        gateway = Gateway(agent=slow, accounts=[account], store=MemoryStore(clock), clock=clock)
        serving = asyncio.create_task(gateway.serve())
        await gateway.ready()
        account.say("ann", "go", direct=True)
        await asyncio.sleep(201)
        gateway.stop()
        await serving

    clock.run(scenario())
    assert texts(account.sent) == ["done"]


async def broken(turn):
    raise LookupError("no such order")


def test_an_agent_that_fails_on_purpose_is_apologised_for():
    with Sandbox(broken, "matrix") as bot:
        assert bot.say("ann", "hi", direct=True).answer.text == FAILED


def test_a_test_that_fails_after_its_agent_did_gets_the_agents_exception():
    with pytest.raises(LookupError, match="no such order") as failure:
        with Sandbox(broken, "matrix") as bot:
            assert bot.say("ann", "hi", direct=True).answer.text == "Shipped"
    assert isinstance(failure.value.__context__, AssertionError)


def test_with_raise_errors_the_move_raises_and_the_test_can_go_on():
    async def agent(turn):
        if turn.message.text == "ask":
            return Question("?", who=["eve"])
        return await broken(turn) if turn.trigger == "timer" else Later(60, "look")

    with Sandbox(agent, "matrix", allow="ann", raise_errors=True) as bot:
        with pytest.raises(BadOutput, match="'eve', who is unknown or not allowed"):
            bot.say("ann", "ask", direct=True)
        bot.say("ann", "later", direct=True)
        with pytest.raises(LookupError):
            bot.wait(70)


@pytest.mark.parametrize("error", [AgentAway("HTTP 503"), LookupError()])
def test_a_failure_that_the_next_run_makes_good_is_not_raised(error):
    async def agent(turn):
        if len(bot.turns) == 1:
            raise error
        return "fine"

    with Sandbox(agent, "matrix", raise_errors=True) as bot:
        assert bot.say("ann", "hi", direct=True).answer.text == "fine"


@pytest.mark.parametrize("where", ["matrix", "mattermost", "email"])
def test_only_wait_advances_to_a_timer_an_expiry_or_a_send_for_later(where):
    async def agent(turn):
        if turn.trigger == "message":
            yield Later(60, "look")
            yield Question("Sure?", expires_seconds=120)

    with Sandbox(agent, where) as bot:
        root = bot.say("ann", "hi", mention=True)
        bot.send("news", session=root.session, at=datetime.fromtimestamp(START + 180, UTC))
        bot.restart()
        seen = []
        for seconds in (58, 4, 60, 60):
            bot.wait(seconds)
            seen.append((len(bot.turns), "news" in texts(bot.sent)))
        assert seen == [(1, False), (2, False), (3, False), (3, True)]
        assert [(turn.trigger, turn.message.sent_at) for turn in bot.turns] == [
            ("message", "2027-01-15T08:00:00Z"),
            ("timer", "2027-01-15T08:01:00Z"),
            ("choice", "2027-01-15T08:02:00Z"),
        ]
        assert root.turn is bot.turns[0]


def test_others_can_be_mentioned(platform):
    with Sandbox(echo, platform) as bot:
        root = bot.say("ann", "hi", mention=True)
        assert bot.say("ann", "look", thread=root, mentions=["bo"]).reason == "mentions_others"
        both = bot.say("ann", "you too", thread=root, mention=True, mentions="bo")
        assert both.turn.message.text.startswith("@bo")


def test_a_mail_can_have_the_bot_in_cc():
    with Sandbox(echo, "email") as bot:
        message = bot.say("ann", "hi", to=["bo", "cy"], cc="bot").turn.message
    assert (message.to, message.cc) == (("bo@example.org", "cy@example.org"), ("bot@example.org",))


async def test_a_stalled_listener_does_not_take_the_news_from_another():
    account = MemoryAccount("matrix", allow=["ann"])
    stalled, working = (account._server.receive(None) for _ in range(2))
    await anext(stalled), await anext(working)
    account.say("ann", "hello")
    await anext(stalled)
    batch = await asyncio.wait_for(anext(working), 5)
    assert len(batch.events) == 1
