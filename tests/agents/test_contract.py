"""What holds for every kind of agent. kinds/__init__.py has the script that they follow."""

import asyncio
from contextlib import nullcontext
from functools import partial

import pytest
import pytest_asyncio
from aiohttp import web
from aiohttp.test_utils import TestServer

from tests.agents.kinds import kinds, load
from tests.agents.support import Bot, Log
from tests.support.waiting import eventually
from threadwise import File, Limits, Notice, Turn
from threadwise.domain.conversation import commands
from threadwise.domain.conversation.turn import Conversation, Message

pytestmark = pytest.mark.asyncio(loop_scope="module")
shared = partial(pytest_asyncio.fixture, loop_scope="module")


def on(*features, slow=()):
    """`slow` names the kinds on which the test mostly waits for a process, and others cover it."""

    def marks(kind):
        return [pytest.mark.slow] * (kind in slow or hasattr(load(kind), "IS_SLOW"))

    cases = [pytest.param(kind, marks=marks(kind)) for kind in kinds(*features)]
    return pytest.mark.parametrize("kind", cases)


@shared(scope="module")
async def running(tmp_path_factory):
    """Starting is slow, so each kind has one program and one gateway for all its tests."""
    started = {}

    async def get(kind):
        if kind not in started:
            directory = tmp_path_factory.mktemp(kind)
            program = load(kind).program(directory)
            bot = Bot(program.agent, limits=Limits(agent_attempts=1))
            await bot.start()
            started[kind] = directory, program, bot
        return started[kind]

    yield get
    for _, program, bot in started.values():
        await bot.kill()
        await program.kill()


@shared
async def program(running, kind):
    _, program, _ = await running(kind)
    await program.start()
    return program


@shared
async def bot(running, kind, program):
    return (await running(kind))[2]


@shared
async def log(running, kind):
    return Log((await running(kind))[0])


@shared
async def thread(bot):
    thread = bot.thread()
    yield thread
    if thread.root:  # what a failed test left running must not hold up the next
        await thread.say("!stop")


async def asked(thread):
    thread.post("deploy")
    return await eventually(
        lambda: next((p for p in thread.posts if "Deploy" in p.text and not p.is_notice), None)
    )


@on()
async def test_sessions_are_kept_apart(bot, thread):
    assert await thread.say("count") == "turn 1"
    assert await bot.thread().say("count") == "turn 1"
    assert await thread.say("count", "bo") == "turn 2"


@on(slow=["acp", "a2a"])
async def test_a_session_outlives_a_kill_of_either_side_and_nothing_is_posted_again(
    bot, program, thread
):
    await thread.say("count")
    await bot.restart()
    await thread.say("count")
    await program.kill()
    await program.start()
    await thread.say("count")
    answers = [post.text for post in thread.posts if not post.is_notice]
    assert answers == ["turn 1", "turn 2", "turn 3"]


@on()
async def test_reset_starts_afresh(thread):
    await thread.say("count")
    await thread.say("!reset")
    assert await thread.say("count") == "turn 1"
    assert await thread.say("count") == "turn 2"


@on()
async def test_pieces_of_text_make_one_answer(thread):
    assert await thread.say("stream") == "one two three"


@on()
async def test_text_shows_while_the_agent_works_and_stop_cancels_it(thread, log):
    thread.post("hang")
    await thread.shows("working")
    assert not log.count("cancelled")
    await thread.say("!stop")
    await thread.shows(commands.STOPPED)
    await eventually(lambda: log.count("cancelled"))
    assert (await thread.say("count")).startswith("turn ")


@on("notices")
async def test_a_tool_call_is_one_notice(program):
    message = Message(id="m", sender="ann", sender_name="Ann", text="tool")
    turn = Turn(
        id="tool-turn",
        attempt=1,
        session="tool-session",
        platform="mattermost",
        account="mattermost",
        conversation=Conversation(id="c", title="", kind="direct"),
        message=message,
    )
    agent = program.agent()
    async with agent if hasattr(agent, "__aenter__") else nullcontext():
        outputs = [output async for output in agent(turn)]
    [notice] = [output for output in outputs if isinstance(output, Notice)]
    assert "Searching" in notice.text


@on("files_out")
async def test_a_file_comes_from_the_agent(thread):
    await thread.say("file")
    files = [(file.name, file.data) for post in thread.posts for file in post.files]
    assert files == [("report.txt", b"the report")]


@on("files_in")
async def test_a_file_reaches_the_agent(thread):
    answer = await thread.say("echo", files=[File("notes.txt", b"buy milk", "text/plain")])
    assert "notes.txt" in answer
    assert "buy milk" in answer


@on()
async def test_the_speaker_and_the_context_reach_the_agent(thread):
    thread.post("The build is red", "bo", mention=False)
    answer = await thread.say("Grüße, echo", "carol")
    assert "Grüße, echo" in answer
    assert "carol" in answer
    assert "The build is red" in answer


@on("away", slow=["a2a"])
async def test_an_agent_that_is_away_is_waited_for(program, thread):
    await thread.say("count")
    await program.kill()
    thread.post("count")
    await asyncio.sleep(0.3)  # for the first try; were it a failure, it would be the only attempt
    await program.start()
    await thread.shows("turn 2")


@on(slow=["acp", "a2a", "ag_ui"])
async def test_a_crash_is_a_visible_failure_and_the_session_goes_on(program, thread):
    await thread.say("count")
    await thread.say("crash")
    await thread.shows(commands.FAILED)
    await program.kill()
    await program.start()
    assert await thread.say("count") in ("turn 2", "turn 3")  # it may have kept the last message


@on("questions")
@pytest.mark.parametrize(("word", "answer"), [("yes", "deployed"), ("no", "not deployed")])
async def test_a_word_decides(thread, log, word, answer):
    await asked(thread)
    assert not log.count("deployed")
    await thread.say(word, mention=False)
    assert (await thread.shows("deployed")).text.splitlines()[-1] == answer
    assert log.count("deployed") == (word == "yes")


@on("questions", slow=["acp"])
async def test_a_mail_decides(program, log):
    async with Bot(program.agent, "email") as bot:
        await bot.settle(bot.account.say("ann", "deploy", subject="Release"))
        [question] = bot.account.sent
        assert "Deploy" in question.text
        await bot.settle(bot.account.say("ann", "yes", reply_to=question))
        assert [mail.text for mail in bot.account.sent[1:]] == ["deployed"]
        assert log.count("deployed") == 1


@on("approvals")
async def test_thumbs_up_approves(bot, thread, log):
    await bot.settle(bot.account.react("ann", await asked(thread), "👍"))
    await thread.shows("deployed")
    assert log.count("deployed") == 1


@on("questions", slow=["acp"])
async def test_only_an_approver_decides(program, log):
    async with Bot(partial(program.agent, approvers=["bo"])) as bot:
        thread = bot.thread()
        await asked(thread)
        thread.post("yes", mention=False)
        await thread.shows(commands.MAY_NOT_DECIDE)
        assert not log.count("deployed")
        await thread.say("yes", "bo", mention=False)
        await thread.shows("deployed")
        assert log.count("deployed") == 1


@on("lasting_questions")
async def test_a_question_outlives_a_kill_of_both_sides(bot, program, thread, log):
    await thread.say("deploy")
    await bot.kill()
    await program.kill()
    await program.start()
    await bot.start()
    assert await thread.say("yes", mention=False) == "deployed"
    assert log.count("deployed") == 1


@pytest.mark.parametrize("kind", sorted({*kinds("questions")} - {*kinds("lasting_questions")}))
@pytest.mark.parametrize("killed", ["gateway", "agent"])
async def test_a_question_that_cannot_last_is_withdrawn(bot, program, thread, log, killed):
    question = await asked(thread)
    await (bot.restart() if killed == "gateway" else program.kill())
    await eventually(lambda: "withdrawn" in question.text.lower())
    assert not log.count("deployed")


@on("questions")
async def test_an_approval_is_sent_once(bot, thread, log):
    await asked(thread)
    await thread.say("yes", mention=False)
    await thread.say("yes")
    await bot.restart()
    assert (await thread.say("count")).startswith("turn ")
    assert log.count("deployed") == 1


@on("questions")
async def test_an_approval_whose_turn_was_cut_off_is_not_sent_again(bot, thread, log):
    await asked(thread)
    bot.lose_commits_when(lambda: log.count("deployed"))
    thread.post("yes", mention=False)
    await eventually(lambda: log.count("deployed"))
    await bot.restart()
    await thread.shows("the outcome is unknown")
    await thread.say("count")
    assert log.count("deployed") == 1


@on()
async def test_check_passes_the_agent(program):
    assert (await program.agent().check()).status == "ok"


@on()
async def test_check_fails_what_does_not_speak_the_protocol(program):
    async def page(_):
        return web.Response(text="<h1>Welcome</h1>", content_type="text/html")

    site = web.Application()
    site.router.add_route("*", "/{path:.*}", page)
    async with TestServer(site, host="127.0.0.1") as server:
        finding = await program.impostor(str(server.make_url("/"))).check()
    assert finding.status == "fault"
    assert finding.fix


@on("away")
async def test_check_fails_an_agent_that_is_away(program):
    await program.kill()
    assert (await program.agent().check()).status == "fault"
