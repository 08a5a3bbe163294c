"""What only ACP has: prompts that stay open, sessions that are loaded, and one shared process."""

import json
import sys
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import pytest_asyncio
from attrs import evolve

from tests.agents.kinds.acp import Program, runs
from tests.agents.support import Bot, Log
from tests.support.waiting import eventually
from threadwise import AcpAgent, AgentAway, File, Notice, Question, State, Turn
from threadwise.adapters.agents.acp import connection
from threadwise.adapters.agents.acp.turns import LAPSED, NOT_PASSED_ON, NOT_REPEATED, POSTPONED
from threadwise.adapters.agents.acp.updates import ALWAYS
from threadwise.domain.conversation.answer import BadOutput
from threadwise.domain.conversation.turn import Choice, Context, Conversation, HistoryEntry, Message
from threadwise.ports.agent import AgentError, AgentRefused

pytestmark = pytest.mark.asyncio(loop_scope="module")
shared = partial(pytest_asyncio.fixture, loop_scope="module", scope="module")
slow = pytest.mark.slow

EARLIER = (HistoryEntry(role="user", text="The code is 42", sender_name="Ann"),)


@shared
async def program(tmp_path_factory):
    return Program(tmp_path_factory.mktemp("acp"))


@shared
async def agent(program):
    async with program.agent() as agent:
        yield agent


@shared
async def bot(agent):
    async with Bot(lambda: agent) as bot:
        yield bot


@pytest.fixture
def log(program):
    return Log(program.directory)


def turn(text="", *, id="turn", files=(), **fields):
    return Turn(
        id=id,
        attempt=1,
        session="session",
        platform="mattermost",
        account="mattermost",
        conversation=Conversation(id="c", title="", kind="direct"),
        message=Message(id="m", sender="ann", sender_name="Ann", text=text, files=files),
        **fields,
    )


def choice(question, option, **fields):
    chosen = Choice(option=option, data=question.data)
    return turn(id="choice", trigger="choice", choice=chosen, **fields)


async def run(agent, turn):
    return [output async for output in agent(turn)]


def text(outputs):
    return "".join(output for output in outputs if isinstance(output, str))


def state(outputs):
    return next((output.value for output in outputs if isinstance(output, State)), None)


async def asked(thread, word="deploy"):
    await thread.say(word)
    return await thread.shows("Approval needed")


async def test_text_around_a_tool_call_is_kept_apart_and_a_link_is_not_followed(agent, program):
    outputs = await run(agent, turn("look"))
    assert text(outputs) == f"Let me look.\n\nfound\n\nlog (file://{program.directory}/log)"
    assert not any(isinstance(output, File) for output in outputs)


async def test_a_message_may_be_far_longer_than_a_usual_line(agent):
    assert (await run(agent, turn("large")))[0].data == b"x" * 2**20


async def test_a_file_that_cannot_be_embedded_is_on_disk_while_the_prompt_lasts(agent):
    files = (File("../a b.pdf", b"the plan"), File("dot.png", b"png", "image/png"))
    link, image, _ = text(await run(agent, turn("echo", files=files))).splitlines()[-3:]
    _, uri, content = link.split(maxsplit=2)
    assert (Path(uri).name, content, image) == (".._a%20b.pdf", "the plan", "image cG5n")
    assert not Path(urlsplit(uri).path).parents[1].exists()


async def test_an_answer_that_ends_early_says_so_and_one_that_never_began_fails(agent):
    outputs = await run(agent, turn("ramble"))
    assert text(outputs) == "On and on\n\n(The agent reached its token limit.)"
    with pytest.raises(AgentRefused, match="refused"):
        await run(agent, turn("refuse", state=state(outputs)))
    with pytest.raises(AgentRefused, match="cancelled"):
        await run(agent, turn("quit"))
    with pytest.raises(BadOutput, match="not base64"):
        await run(agent, turn("garbled"))


async def test_only_what_the_session_missed_is_retold(agent):
    known = state(await run(agent, turn("count")))
    history = (*EARLIER, HistoryEntry(role="assistant", text="The build is red"))
    said = text(await run(agent, turn("echo", state=known, history=history, missed=1)))
    assert ("red" in said, "42" in said) == (True, False)


@pytest.mark.parametrize("old", [{"acp_session": "gone"}, {"context": "other"}, [1], None])
async def test_a_session_that_cannot_be_loaded_is_retold(agent, old):
    outputs = await run(agent, turn("echo", state=old, history=EARLIER))
    assert "The code is 42" in text(outputs)
    assert text(await run(agent, turn("count", state=state(outputs)))) == "turn 2"


@pytest.mark.parametrize("quirk", ["trusting", pytest.param("forgetful", marks=slow)])
async def test_a_session_that_is_lost_without_an_error_is_retold(tmp_path, quirk):
    async with Program(tmp_path, quirk).agent() as agent:
        outputs = await run(agent, turn("echo", state={"acp_session": "gone"}, history=EARLIER))
    assert "The code is 42" in text(outputs)
    assert state(outputs) != {"acp_session": "gone"}


@pytest.mark.parametrize("quirks", [("resumes", "late"), pytest.param(("late",), marks=slow)])
async def test_a_replay_is_dropped_even_if_it_comes_late(tmp_path, quirks):
    (tmp_path / "old.session").write_text("a\nb\nc\n")
    async with Program(tmp_path, *quirks).agent() as agent:
        assert text(await run(agent, turn("count", state={"acp_session": "old"}))) == "turn 4"


async def test_an_expiry_is_a_rejection(agent, log):
    *_, question = await run(agent, turn("deploy"))
    assert '{"to": "prod"}' in question.text
    assert agent.held() == {"turn": "session"}
    assert text(await run(agent, choice(question, None))) == "not deployed"
    assert log.count("Deploy: reject_once") == 1
    assert not agent.held()


async def test_a_decision_is_sent_once(agent, log):
    *_, question = await run(agent, turn("deploy"))
    approval = choice(question, "yes")
    assert text(await run(agent, approval)) == "deployed"
    assert await run(agent, evolve(approval, attempt=2)) == [NOT_REPEATED]
    assert log.count("deployed") == 1


@pytest.mark.parametrize(("option", "sent"), [("yes", "allow_always"), ("no", "no option")])
async def test_the_question_says_if_a_yes_is_for_good_and_a_no_never_is(agent, option, sent):
    *_, question = await run(agent, turn("always"))
    assert ALWAYS in question.text
    assert text(await run(agent, choice(question, option))) == sent


async def test_another_attempt_cancels_what_the_first_had_asked(agent, log):
    known = state(await run(agent, turn("count")))
    await run(agent, turn("deploy", state=known))
    *_, question = await run(agent, evolve(turn("deploy", state=known), attempt=2))
    assert isinstance(question, Question)
    assert (log.count("Deploy: no option"), log.count("cancelled")) == (1, 1)
    assert text(await run(agent, choice(question, "yes"))) == "deployed"


async def test_a_session_that_fails_at_a_cancel_is_not_used_again(agent):
    known = state(await run(agent, turn("stumble")))
    agent.let_go("turn")
    outputs = await run(agent, turn("echo", state=known, history=EARLIER))
    assert "The code is 42" in text(outputs)


async def test_a_postponed_message_is_left_to_be_retold_if_the_request_is_lost(agent):
    *_, known, question = await run(agent, turn("deploy"))
    assert await run(agent, turn("echo", id="next", state=known.value)) == [Notice(POSTPONED)]
    agent.let_go("turn")
    outputs = await run(agent, choice(question, "yes", history=EARLIER, missed=1))
    assert (text(outputs), state(outputs)) == (f"{LAPSED} {NOT_PASSED_ON}", None)


async def test_context_that_comes_with_a_decision_is_not_marked_as_told(agent):
    context = (Context(kind="ambient", text="The build is red"),)
    *_, question = await run(agent, turn("deploy"))
    assert state(await run(agent, choice(question, "no", context=context))) is None

    *_, known, question = await run(agent, turn("deploy"))
    await run(agent, turn("echo", id="next", state=known.value))
    outputs = await run(agent, choice(question, "no", context=context))
    assert "The build is red" in text(outputs)
    assert state(outputs) == known.value


async def test_requests_that_come_together_are_asked_in_turn(bot):
    thread = bot.thread()
    assert "First" in await thread.say("both")
    assert "Second" in await thread.say("no")
    assert await thread.say("yes") == "reject_once allow_once"


async def test_messages_during_a_question_follow_the_decision_and_are_told_once(bot, log):
    thread = bot.thread()
    await asked(thread)
    await thread.say("by the way, echo", "bo", files=[File("a.txt", b"milk", "text/plain")])
    assert await thread.say("count") == POSTPONED
    answer = await thread.say("yes")
    assert answer.startswith("deployed\n\n")
    assert answer.endswith("by the way, echo\n\nturn 3")
    assert answer.count("by the way") == answer.count("milk") == 1
    assert "Earlier" not in await thread.say("echo")


async def test_a_postponed_message_may_ask_in_its_turn(bot, log):
    thread = bot.thread()
    await asked(thread)
    await thread.say("deploy")
    await thread.say("count")
    assert "Approval needed" in await thread.say("no")
    assert await thread.say("yes") == "deployed\n\nturn 3"
    assert log.count("deployed") == 1


@pytest.mark.parametrize("command", ["!stop", "!reset"])
async def test_a_withdrawn_question_cancels_its_prompt(bot, log, command):
    thread = bot.thread()
    await asked(thread)
    await thread.say(command)
    assert (await thread.say("count")).startswith("turn ")
    await eventually(lambda: log.count("Deploy: no option") and log.count("cancelled"))


@pytest.mark.parametrize("word", ["impatient", pytest.param("retract", marks=slow)])
async def test_a_question_is_withdrawn_when_the_agent_gives_up(bot, program, word):
    thread = bot.thread()
    question = await asked(thread, word)
    (program.directory / "give-up").touch()
    await thread.shows(f"{LAPSED}\n\nI gave up")
    assert "withdrawn" in question.text.lower()


@pytest.mark.slow
async def test_the_group_ends_if_a_cancel_is_ignored_and_the_agent_comes_back(
    bot, program, monkeypatch
):
    monkeypatch.setattr(connection, "CANCEL_SECONDS", 0.2)
    thread = bot.thread()
    await thread.say("count")
    thread.post("deaf")
    await thread.shows("working")
    before, grandchild = program.pids(), (program.directory / "grandchild").read_text()
    assert runs(grandchild)
    await thread.say("!stop")
    await eventually(lambda: not runs(grandchild) and set(program.pids()) - set(before))
    assert await thread.say("count") == "turn 3"


@slow
async def test_a_crash_names_its_cause(tmp_path):
    async with Program(tmp_path).agent() as agent:
        with pytest.raises(AgentError, match="exited with code 3: out of luck"):
            await run(agent, turn("crash"))


@slow
async def test_a_missing_login_is_named_and_the_key_is_not(tmp_path):
    async with Program(tmp_path, "logged-out").agent(env={"KEY": "sk-very-secret"}) as agent:
        with pytest.raises(AgentRefused, match=r"Authentication required.*\[secret\].*log in"):
            await run(agent, turn("count"))


def answering(result):
    line = json.dumps({"jsonrpc": "2.0", "id": 0, "result": result})
    return f"input(); print({line!r}, flush=True); input()"


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (
            "print('usage: x'); exit('no mode')",
            "code 1: no mode; it wrote 'usage: x', which is not",
        ),
        (answering({"protocolVersion": 2}), "speaks version 2 of ACP"),
        (answering({"protocolVersion": "2025-06-18"}), "is not valid ACP"),  # an MCP server
        (answering("hello"), "answer to initialize is not valid ACP"),
        pytest.param("print('x' * 2**27); input()", "a message of over 64 MiB", marks=slow),
    ],
)
async def test_check_says_why_a_program_is_no_agent(source, cause):
    finding = await AcpAgent(argv=[sys.executable, "-c", source]).check()
    assert finding.status == "fault"
    assert cause in finding.detail


async def test_a_program_that_does_not_come_up_is_away_and_delays_no_start(monkeypatch):
    monkeypatch.setattr(connection, "SETUP_SECONDS", 0.2)
    async with AcpAgent(argv=["sleep", "200"]) as agent:
        with pytest.raises(AgentAway, match="did not answer initialize") as away:
            await run(agent, turn("count"))
    assert not away.value.was_reached
