"""What is A2A's own. test_contract.py has what all kinds share."""

import asyncio
import json
import socket
from contextlib import aclosing
from functools import partial
from uuid import uuid4

import pytest
import pytest_asyncio
from aiohttp import web
from attrs import evolve

from tests.agents.kinds import a2a
from tests.agents.support import Bot, Log
from tests.setup.commands import web_server
from tests.support.waiting import eventually
from threadwise import A2aAgent, AgentAway, File, HttpAgent, Limits, Notice, Question, State, Turn
from threadwise.domain.conversation.answer import BadOutput
from threadwise.domain.conversation.turn import Choice, Conversation, HistoryEntry, Message
from threadwise.ports.agent import AgentError, AgentRefused

pytestmark = pytest.mark.asyncio(loop_scope="module")
shared = partial(pytest_asyncio.fixture, loop_scope="module")
everywhere = pytest.mark.parametrize("path", ["", "/polled", "/rest", "/0.3", "/0.3-polled"])
EARLIER = (HistoryEntry(role="user", text="My cat is Tom", sender_name="Ann"),)


@pytest.fixture(scope="module")
def elsewhere():
    """The port that the card below /locked names."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        yield listener


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("a2a")


@shared(scope="module")
async def program(directory, elsewhere):
    program = a2a.program(directory, elsewhere.getsockname()[1])
    await program.start()
    yield program
    await program.kill()


@pytest.fixture
def log(directory):
    return Log(directory)


def turn(text, **fields):
    return Turn(
        id=str(uuid4()),
        attempt=1,
        session="s",
        platform="mattermost",
        account="mattermost",
        conversation=Conversation(id="c", title="", kind="direct"),
        message=Message(id="m", sender="ann", sender_name="Ann", text=text),
        **fields,
    )


class Outputs(list):
    @property
    def text(self):
        return "".join(each for each in self if isinstance(each, str))

    @property
    def state(self):
        return next(each.value for each in self if isinstance(each, State))

    def answered(self, text):
        choice = Choice(option=text, by=text and "ann", data=self[-1].data)
        return turn(text or "", trigger="choice", choice=choice, state=self.state)


async def run(agent, turn):
    async with agent:
        return Outputs([output async for output in agent(turn)])


@everywhere
async def test_a_conversation(program, path):
    agent = program.agent(path)
    assert (await agent.check()).status == "ok"
    first = await run(agent, turn("stream"))
    assert first.text == "one two three"
    assert (await run(agent, turn("count", state=first.state))).text == "turn 2"
    assert (await run(agent, turn("file")))[0] == File("report.txt", b"the report", "")


@pytest.mark.parametrize("path", ["", "/0.3-polled"])
@pytest.mark.parametrize("word", ["replace", "grow", "status", "progress", "thrice", "message"])
async def test_an_answer_of_any_shape_is_shown_once(program, path, word):
    outputs = await run(program.agent(path), turn(word))
    assert outputs.text == "The answer"
    assert not any(isinstance(each, Notice) for each in outputs)


async def test_a_link_and_data_are_text(program):
    outputs = await run(program.agent(), turn("others"))
    assert "a.pdf: https://files.example/a.pdf" in outputs.text
    assert '{"ok": true}' in outputs.text


@everywhere
async def test_an_answer_goes_to_the_task_that_asked_and_only_once(program, path, log):
    agent = program.agent(path)
    asked = await run(agent, turn("plan"))
    assert (asked.text, asked[-1].text, asked[-1].options) == ("The plan.", "Deploy?", ())
    yes = asked.answered("yes")
    assert (await run(agent, yes)).text == "deployed"
    assert (await run(agent, evolve(yes, attempt=2))).text == "deployed"
    assert "not passed on" in (await run(agent, asked.answered("yes"))).text
    assert log.count("ran yes") == 1


@pytest.mark.parametrize("path", ["", "/0.3"])
async def test_other_talk_stays_out_of_a_context_that_waits_for_an_answer(program, path):
    agent = program.agent(path)
    asked = await run(agent, turn("deploy"))
    aside = await run(agent, turn("echo", state=asked.state, history=EARLIER))
    assert aside.state["context"] != asked.state["context"]
    assert "Tom" in aside.text
    answered = await run(agent, evolve(asked.answered("yes"), state=aside.state))
    # The first context has not heard the talk, so the session does not go back to it.
    assert answered == ["deployed"]


async def test_a_sign_in_is_a_question_and_its_expiry_cancels_the_task(program):
    agent = program.agent()
    asked = await run(agent, turn("login"))
    assert isinstance(asked[-1], Question)
    assert "sign in" in asked[-1].text
    assert await run(agent, asked.answered(None)) == []
    assert "not passed on" in (await run(agent, asked.answered("yes"))).text


@pytest.mark.parametrize("path", ["", "/rest", "/0.3"])
async def test_only_an_agent_that_has_lost_its_task_is_told_the_history(program, path):
    agent = program.agent(path)
    state = (await run(agent, turn("count"))).state
    again = partial(turn, "echo", history=EARLIER)
    assert "Tom" not in (await run(agent, again(state=state))).text
    assert "Tom" in (await run(agent, again(state=state, missed=1))).text
    for other in (state | {"task": "lost"}, state | {"a2a": "another server"}, ["another kind"]):
        outputs = await run(agent, again(state=other))
        assert "Tom" in outputs.text
        assert outputs.state["context"] != state["context"]


async def test_an_answer_to_a_lost_task_comes_with_the_history(program, log):
    asked = await run(program.agent(), turn("deploy"))
    asked[-1].data["task"] = asked.state["task"] = "lost"
    outputs = await run(program.agent(), evolve(asked.answered("yes"), history=EARLIER))
    assert "lost the task" in outputs[0].text
    assert "Tom" in outputs.text
    assert not log.count("deployed")


async def test_a_server_may_insist_on_its_own_context(program):
    agent = program.agent("/own-contexts")
    first = await run(agent, turn("count"))
    assert (await run(agent, turn("count", state=first.state))).text == "turn 2"


async def test_a_rerun_rejoins_its_task_while_it_works_and_once_it_is_done(program, directory, log):
    slow, killed = turn("slow"), program.agent()
    async with killed, aclosing(killed(slow)) as cut_off:
        assert await anext(cut_off) == "begun"
        rerun = asyncio.create_task(run(program.agent(), evolve(slow, attempt=2)))
        await asyncio.sleep(0.2)
        (directory / "go").touch()
        assert (await rerun).text == "begun and done"
    assert (await run(program.agent(), evolve(slow, attempt=3))).text == "begun and done"
    assert log.count("ran slow") == 1


@pytest.mark.parametrize(("path", "cancelled"), [("", 0), ("/0.3", 1)])
async def test_a_shutdown_cancels_only_a_task_that_could_not_be_rejoined(
    program, directory, log, path, cancelled
):
    (directory / "go").unlink(missing_ok=True)
    async with Bot(partial(program.agent, path), limits=Limits(shutdown_grace_seconds=0)) as bot:
        thread = bot.thread()
        thread.post("slow")
        await eventually(lambda: log.count("ran slow"))
        await bot.shut_down()
        assert log.count("cancelled") == cancelled
        (directory / "go").touch()
        await bot.start()
        await thread.shows("begun and done")
    assert log.count("ran slow") == 1 + cancelled


@pytest.mark.slow
@pytest.mark.parametrize("path", ["", "/0.3"])
async def test_a_task_whose_server_was_killed_is_started_anew(program, directory, log, path):
    slow = turn("slow")
    async with program.agent(path) as agent:
        outputs = agent(slow)
        await anext(outputs)
        await program.kill()
        with pytest.raises(AgentError, match="connection to the agent failed"):
            await anext(outputs)
        with pytest.raises(AgentAway) as away:
            await anext(agent(evolve(slow, attempt=2)))
        assert not away.value.was_reached
        await program.start()
        (directory / "go").touch()
        assert (
            Outputs([each async for each in agent(evolve(slow, attempt=2))]).text
            == "begun and done"
        )
    assert log.count("ran slow") == 2


@pytest.mark.parametrize(("path", "word"), [("", "late"), ("/0.3-polled", "hang")])
async def test_a_stop_cancels_a_task_that_has_shown_nothing_yet(program, log, path, word):
    async with program.agent(path) as agent:
        outputs = asyncio.ensure_future(anext(agent(turn(word))))
        await eventually(lambda: log.count(f"ran {word}"))
        outputs.cancel()
        await eventually(lambda: log.count("cancelled"))


@pytest.mark.parametrize(
    ("word", "kind", "why"),
    [
        ("fail", AgentError, "failed: out of order"),
        ("reject", AgentRefused, "rejected: not for me"),
    ],
)
async def test_a_task_that_ends_badly(program, word, kind, why):
    with pytest.raises(kind, match=why) as raised:
        await run(program.agent(), turn(word))
    assert type(raised.value) is kind


async def test_a_secret_goes_to_the_configured_origin_whatever_the_card_names(
    program, elsewhere, caplog
):
    caplog.set_level("INFO")
    for agent in (
        program.agent("/locked", token="hunter2"),
        program.agent("/locked/.well-known/agent-card.json?key=hunter2hunter2"),
    ):
        async with asyncio.timeout(30):
            assert (await run(agent, turn("count"))).text == "turn 1"
    with pytest.raises(BlockingIOError):
        elsewhere.accept()
    assert "hunter2" not in caplog.text
    assert (await program.agent("/locked").check()).topic == "login"
    with pytest.raises(AgentRefused, match="HTTP 401"):
        await run(program.agent("/locked"), turn("count"))


@pytest.mark.parametrize(
    ("response", "kind", "why"),
    [
        ({"status": 429, "headers": {"Retry-After": "7"}}, AgentAway, "HTTP 429"),
        ({"status": 500, "text": "bad key hunter2"}, AgentError, r"HTTP 500: bad key \[secret\]"),
        ({"status": 307, "headers": {"Location": "/moved"}}, AgentRefused, "HTTP 307"),
        ({"text": '{"error": {"code": -32005, "message": "no"}}'}, AgentRefused, "an error: no"),
        ({"text": '{"result": {}}'}, BadOutput, "not A2A"),
        ({"text": '{"result": {"task": 7}}'}, BadOutput, "not A2A"),
        ({"text": '{"result": {"task": {}}}'}, AgentError, "neither a task nor a message"),
        ({"text": "[" + "0," * 2_100_000}, BadOutput, "values"),
    ],
)
async def test_a_server_that_misbehaves(response, kind, why):
    interface = {"url": "/", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}

    async def server(request):
        if request.method == "GET":
            return web.json_response({"name": "Odd", "supportedInterfaces": [interface]})
        return web.Response(**response)

    async with web_server(server) as url:
        with pytest.raises(kind, match=why) as raised:
            await run(A2aAgent(url=url, token="hunter2"), turn("count"))
    assert type(raised.value) is kind


@pytest.mark.parametrize("streams", [True, False])
async def test_a_time_without_a_zone_is_no_fault_and_the_data_is_left_alone(streams):
    interface = {"url": "/", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
    card = {"supportedInterfaces": [interface], "capabilities": {"streaming": streams}}
    time = {"timestamp": "2026-03-02T10:15:00.5"}
    status = {"state": "TASK_STATE_COMPLETED", "message": {"parts": [{"data": time}]}} | time
    result = json.dumps({"result": {"task": {"id": "t", "status": status}}})

    async def server(request):
        if request.method == "GET":
            return web.json_response(card)
        if streams:
            return web.Response(text=f"data: {result}\r\n\r\n", content_type="text/event-stream")
        return web.Response(text=result)

    async with web_server(server) as url:
        assert json.dumps(time) in (await run(A2aAgent(url=url), turn("count"))).text


@pytest.mark.parametrize("path", ["", "/rpc", "/0.3/", "/rest/.well-known/agent-card.json"])
async def test_check_does_not_pass_it_as_an_http_agent(program, path):
    finding = await HttpAgent(url=program.url + path).check()
    assert (finding.status, finding.fix) == ("fault", 'set kind = "a2a"')
