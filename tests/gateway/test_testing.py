import asyncio

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.agents import echo, texts
from threadwise import File, Gateway
from threadwise.testing import FakeClock, MemoryAccount, MemoryStore, Sandbox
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
