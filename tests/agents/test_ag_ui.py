"""What only AG-UI has. Most tests choose the events that a real process then sends."""

import json
import time
from base64 import b64encode
from datetime import UTC, datetime
from functools import partial

import pytest
import pytest_asyncio
from attrs import evolve

from tests.agents.kinds import ag_ui
from tests.agents.support import Bot, Log
from threadwise import AgUiAgent, File, Notice, Question, State, Turn
from threadwise.adapters.agents.wording import approval
from threadwise.domain.conversation.answer import BadOutput
from threadwise.domain.conversation.turn import Choice, Context, Conversation, HistoryEntry, Message
from threadwise.domain.conversation.wishes import Wishes
from threadwise.ports.agent import AgentError

pytestmark = pytest.mark.asyncio(loop_scope="module")
shared = partial(pytest_asyncio.fixture, loop_scope="module")
FINISHED = {"type": "RUN_FINISHED", "threadId": "t", "runId": "r"}
FIRST = Turn(
    id="",
    attempt=1,
    session="s",
    platform="matrix",
    account="matrix",
    conversation=Conversation(id="c", title="", kind="direct"),
    message=Message(id="m", sender="ann", sender_name="Ann", text="Hello"),
)


def chunk(id_, delta, **more):
    return {"type": "TEXT_MESSAGE_CHUNK", "messageId": id_, "delta": delta, **more}


def call(id_, name="Deploy", arguments="{}", **more):
    fields = {"toolCallId": id_, "toolCallName": name, "delta": arguments}
    return {"type": "TOOL_CALL_CHUNK", **fields, **more}


def result(id_, content):
    return {
        "type": "TOOL_CALL_RESULT",
        "messageId": f"of {id_}",
        "toolCallId": id_,
        "content": content,
    }


def snapshot(*messages):
    return {"type": "MESSAGES_SNAPSHOT", "messages": messages}


def said(id_, content, role="assistant"):
    return {"id": id_, "role": role, "content": content}


def interrupted(*interrupts):
    whole = [{"id": f"i{at}", "reason": "tool_call"} | each for at, each in enumerate(interrupts)]
    return FINISHED | {"outcome": {"type": "interrupt", "interrupts": whole}}


def in_seconds(seconds):
    return datetime.fromtimestamp(time.time() + seconds, UTC).isoformat()


class Session:
    """Keeps the state and the question as the gateway does, under its limits."""

    def __init__(self, agent, directory):
        self.agent, self._directory = agent, directory
        self.state = self.question = None
        self._turns = 0
        (directory / "requests").write_text("")

    @property
    def requests(self):
        return [
            json.loads(line) for line in (self._directory / "requests").read_text().splitlines()
        ]

    async def turn(self, *events, raw=None, **fields):
        """The answer's text."""
        lines = "".join(f"data: {json.dumps(event)}\n\n" for event in (*events, FINISHED))
        (self._directory / "reply").write_bytes(lines.encode() if raw is None else raw)
        self._turns += 1
        turn = evolve(FIRST, id=f"turn {self._turns}", state=self.state, **fields)
        self.outputs = [output async for output in self.agent(turn)]
        for output in self.outputs:
            if isinstance(output, State):
                self.state = Wishes().adding(output).state.value
            elif isinstance(output, Question):
                self.question = Wishes().adding(output).question
        return "".join(self.yielded(str))

    async def choose(self, option, *events, **fields):
        choice, self.question = Choice(option=option, data=self.question.data), None
        return await self.turn(*events, trigger="choice", choice=choice, **fields)

    async def next_request(self, **fields):
        await self.turn(**fields)
        return self.requests[-1]

    async def kept(self):
        """What the next run is told of the earlier ones."""
        return (await self.next_request())["messages"][:-1]

    def yielded(self, kind):
        return [output for output in self.outputs if isinstance(output, kind)]


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("ag-ui")


@shared(scope="module")
async def server(directory):
    server = ag_ui.program(directory)
    await server.start()
    yield server
    await server.kill()


@shared
async def session(server, directory):
    async with AgUiAgent(url=f"{server.url}/replay", token="the-secret-token") as agent:
        yield Session(agent, directory)


async def test_calls_results_and_signed_thoughts_are_sent_back_and_only_text_is_posted(session):
    signed = {"type": "REASONING_ENCRYPTED_VALUE", "subtype": "message", "entityId": "r"}
    text = await session.turn(
        {"type": "REASONING_MESSAGE_CHUNK", "messageId": "r", "delta": "Hm"},
        signed | {"encryptedValue": "signature"},
        chunk("a", "Let me"),
        chunk(None, " look."),
        call("c", "Search", '{"q":', parentMessageId="a"),
        call(None, None, " 1}"),
        result("c", "a page"),
        {"type": "NEWER_THAN_THE_SDK"},
        chunk("u", "a prompt", role="user"),
        chunk("b", "Found."),
    )
    assert text == "Let me look.\n\nFound."
    assert session.yielded(Notice) == [Notice("Tool: Search")]
    function = {"name": "Search", "arguments": '{"q": 1}'}
    assert (await session.kept())[1:] == [
        said("r", "Hm", "reasoning") | {"encryptedValue": "signature"},
        said("a", "Let me look.")
        | {"toolCalls": [{"id": "c", "type": "function", "function": function}]},
        said("of c", "a page", "tool") | {"toolCallId": "c"},
        said("b", "Found."),
    ]
    assert len({request["threadId"] for request in session.requests}) == 1


async def test_replayed_events_are_neither_posted_nor_kept_twice(session):
    link = [{"type": "image", "source": {"type": "url", "value": "https://example.org/a.png"}}]
    old = [call("c", parentMessageId="p"), result("c", link), chunk("a", "Old")]
    assert await session.turn(*old) == "https://example.org/a.png\n\nOld"
    assert await session.turn(*old, chunk("b", "New")) == "New"
    assert not session.yielded(Notice)
    assert len(await session.kept()) == 6


async def test_a_server_that_reuses_ids_is_still_heard(session):
    for text in ("turn 1", "turn 10"):
        assert await session.turn(call("c"), result("c", text), chunk("a", text)) == text
    kept = await session.kept()
    assert [each["content"] for each in kept if each["role"] == "tool"] == ["turn 1", "turn 10"]
    assert len({each["id"] for each in kept}) == len(kept) == 8


@pytest.mark.parametrize(
    ("events", "posted"),
    [
        ([snapshot(said("1", "q", "user"), said("2", "Old"))], ""),
        ([snapshot(said("1", "q", "user"), said("2", "Old"), said("3", "q", "user"), said("4", "Old"))], "Old"),
        ([snapshot(said("0", "Older"), said("3", "q", "user"), said("4", "New"))], "New"),
        ([chunk("b", "New"), snapshot(said("3", "q", "user"), said("4", "New"))], "New"),
        ([chunk("s", "Aside", subagentRunId="x"), chunk("b", "New")], "New"),
        ([FINISHED | {"result": "New"}], "New"),
    ],
)  # fmt: skip
async def test_only_the_new_answer_is_posted_and_once(session, events, posted):
    await session.turn(chunk("a", "Old"))
    assert await session.turn(*events) == posted


async def test_a_snapshot_replaces_the_messages(session):
    await session.turn(chunk("a", "Long"), snapshot(said("1", "Summary")))
    assert await session.kept() == [said("1", "Summary")]


async def test_the_agents_state_follows_snapshots_and_deltas(session):
    def delta(path, value):
        return {"type": "STATE_DELTA", "delta": [{"op": "add", "path": path, "value": value}]}

    await session.turn(delta("/a/b", 1), {"type": "STATE_SNAPSHOT", "snapshot": {"todo": [1]}})
    await session.turn(delta("/todo/-", None))
    with pytest.raises(BadOutput, match="STATE_DELTA does not fit"):
        await session.turn(delta("/a/b", 1))
    assert (await session.next_request())["state"] == {"todo": [1, None]}


async def test_whole_old_exchanges_make_room_and_a_huge_one_is_cut(session):
    for number in range(4):
        await session.turn(call(f"c{number}"), result(f"c{number}", "é" * 200_000))
    await session.turn(call("huge"), result("huge", "x" * 2**21))
    kept = await session.kept()
    assert [each["role"] for each in kept] == ["user", "assistant", "tool"] * 3
    assert [each["toolCallId"] for each in kept[2::3]] == ["c2", "c3", "huge"]


async def test_no_files_bytes_are_kept(session):
    encoded = b64encode(b"pixels").decode()
    image = {"type": "image", "source": {"type": "data", "value": encoded, "mimeType": "image/png"}}
    binary = {"kind": "binary", "data": encoded, "media_type": "image/png"}
    await session.turn(
        call("c"),
        result("c", [image]),
        call("d"),
        result("d", json.dumps(["A chart", binary])),
        message=evolve(FIRST.message, files=(File("a.png", b"pixels", "image/png"),)),
    )
    assert (
        image | {"metadata": {"filename": "a.png"}} in session.requests[0]["messages"][0]["content"]
    )
    assert session.yielded(File) == [File("file.png", b"pixels", "image/png")] * 2
    kept = json.dumps(await session.kept())
    assert encoded not in kept
    assert "a.png" in kept
    assert "A chart" in kept


async def test_the_history_is_retold_only_as_far_as_the_thread_lacks_it(session):
    history = (HistoryEntry(role="user", text="Early"), HistoryEntry(role="user", text="Late"))
    await session.turn()
    told = str((await session.next_request(history=history, missed=1))["messages"][-1])
    assert "Late" in told
    assert "Early" not in told
    for state in ("of another kind", session.state | {"endpoint": "another"}):
        session.state = state
        [message] = (await session.next_request(history=history))["messages"]
        assert "Early" in str(message)


async def test_any_framing_of_events_is_read(session):
    raw = (
        b': ping\r\n\r\nevent: message\r\ndata:{"type": "TEXT_MESSAGE_CHUNK",\r\n'
        b'data: "delta": "a\\ud83d"}\r\n\r\ndata: ' + json.dumps(FINISHED).encode()
    )
    assert (await session.turn(raw=raw)).startswith("a")


@pytest.mark.parametrize(
    ("event", "error", "words"),
    [
        ({"type": "RUN_ERROR", "message": "bad the-secret-token"}, AgentError, r"bad \[secret\]"),
        (FINISHED | {"outcome": {"type": "cancelled"}}, AgentError, "cancelled its run"),
        (chunk("a", "Half"), AgentError, "without AG-UI's RUN_FINISHED"),
        (chunk("a", 7), BadOutput, "TEXT_MESSAGE_CHUNK event has a bad delta"),
        (interrupted({"expiresAt": "soon"}), BadOutput, "expiresAt"),
        (interrupted({"responseSchema": {"type": 7}}), BadOutput, "responseSchema"),
        (interrupted(), BadOutput, "interrupts"),
    ],
)
async def test_a_failure_under_http_200_names_its_cause(session, event, error, words):
    with pytest.raises(error, match=words):
        await session.turn(raw=f"data: {json.dumps(event)}\n\n".encode())


async def test_several_interrupts_are_asked_in_turn_and_resumed_in_one_run(session):
    await session.turn(
        call("c", "Deploy", '{"to": "staging"}'),
        call("d", "Deploy", '{"to": "production"}'),
        interrupted({"toolCallId": "c"}, {"toolCallId": "d"}),
    )
    assert session.question.text.startswith("Approval needed: Deploy")
    assert "staging" in session.question.text
    await session.choose("yes")
    assert "production" in session.question.text
    await session.choose("no", result("c", "done"), result("d", "denied"))
    first, resume = session.requests
    assert resume["resume"] == [
        {"interruptId": "i0", "status": "resolved", "payload": {"approved": True}},
        {"interruptId": "i1", "status": "resolved", "payload": {"approved": False}},
    ]
    assert [each["role"] for each in resume["messages"]] == ["user", "assistant"]
    assert first["threadId"] == resume["threadId"] == (await session.next_request())["threadId"]


FORM = {
    "type": "object",
    "properties": {"quarter": {"enum": ["Q1", "Q2"]}, "year": {"$ref": "#/$defs/year"}, "note": {}},
    "required": ["quarter", "year"],
    "$defs": {"year": {"type": "integer", "minimum": 2000}},
}


@pytest.mark.parametrize(
    ("reason", "schema", "options", "answers", "payload"),
    [
        ("confirmation", None, ("yes", "no"), ["no"], False),
        ("input_required", None, (), ["42"], "42"),
        ("acme:other", {"type": "number"}, (), ["many", "NaN", "4.5"], 4.5),
        ("tool_call", {"properties": {"ok": {"type": "boolean"}}}, ("yes", "no"), ["yes"], {"ok": True}),
        ("input_required", {"type": "array"}, (), ["a", '["a"]'], ["a"]),
        ("input_required", FORM, ("Q1", "Q2"), ["Q2", "1999", "2026"], {"quarter": "Q2", "year": 2026}),
    ],
)  # fmt: skip
async def test_the_schema_shapes_question_and_payload(
    session, reason, schema, options, answers, payload
):
    await session.turn(
        interrupted({"reason": reason, "message": "Well?", "responseSchema": schema})
    )
    assert session.question.options == options
    for answer in answers:
        assert "Well?" in session.question.text
        await session.choose(answer)
    _, resume = session.requests
    assert resume["resume"][0]["payload"] == payload


async def test_an_answer_that_does_not_fit_is_told_why(session):
    await session.turn(interrupted({"responseSchema": {"type": "integer", "minimum": 2000}}))
    await session.choose("1999")
    assert "less than the minimum of 2000" in session.question.text


async def test_the_earliest_expiry_is_the_questions(session):
    await session.turn(
        interrupted({}, {"expiresAt": in_seconds(600)}, {"expiresAt": in_seconds(900)})
    )
    assert 300 < session.question.expires_seconds <= 600


@pytest.mark.parametrize(("option", "seconds"), [("yes", -1), (None, 600)])
async def test_nothing_is_resumed_after_an_expiry(session, option, seconds):
    await session.turn(
        call("c"), interrupted({"toolCallId": "c", "expiresAt": in_seconds(seconds)})
    )
    assert ("expired" in await session.choose(option)) == bool(option)
    assert "was not made" in (await session.kept())[-1]["content"]
    assert not any("resume" in request for request in session.requests)


async def test_after_a_failed_resume_the_call_is_closed_and_the_approval_is_gone(session):
    await session.turn(call("c"), interrupted({"toolCallId": "c"}))
    with pytest.raises(AgentError):
        await session.choose("yes", {"type": "RUN_ERROR", "message": "pending interrupt"})
    assert "No result is known" in (await session.kept())[-1]["content"]
    assert ["resume" in request for request in session.requests] == [False, True, False]


async def test_an_answer_does_not_go_to_an_agent_that_did_not_ask(session, server):
    await session.turn(interrupted({}))
    async with server.agent() as session.agent:
        assert "replaced" in await session.choose("yes")
    assert len(session.requests) == 1


async def test_what_comes_with_an_answer_reaches_the_next_run(session):
    await session.turn(interrupted({}))
    await session.choose("yes", context=(Context(kind="ambient", text="It is Friday"),))
    assert "It is Friday" in str(await session.kept())


async def test_a_lost_interrupt_does_not_block_the_session(server, directory):
    async with server.agent() as agent:
        session = Session(agent, directory)
        await session.turn()
        before = session.state
        await session.turn(message=evolve(FIRST.message, text="deploy"))
        session.state = before
        assert await session.turn(message=evolve(FIRST.message, text="count")) == "turn 2"


async def test_two_open_questions_are_answered_in_any_order_with_talk_between(server, directory):
    log = Log(directory)
    async with Bot(server.agent) as bot:
        thread = bot.thread()
        await thread.say("deploy")
        assert await thread.say("count") == "turn 2"
        await thread.say("deploy")
        first, second = (post for post in thread.posts if "Approval needed" in post.text)
        await bot.settle(bot.account.react("ann", first, "👍"))
        await bot.settle(bot.account.react("ann", second, "👎"))
        assert await thread.say("count") == "turn 4"
    assert log.count("deployed") == log.count("not deployed") == 1
    messages = json.loads((directory / "requests").read_text().splitlines()[-1])["messages"]
    assert [each["content"] for each in messages if each["role"] == "tool"] == [
        "deployed",
        "not deployed",
    ]
    for at, message in enumerate(messages):
        if message["role"] == "tool":
            assert messages[at - 1]["toolCalls"][0]["id"] == message["toolCallId"]


async def test_talk_between_survives_a_resume_that_is_interrupted_again(session):
    await session.turn(call("c"), interrupted({"toolCallId": "c"}))
    await session.turn(chunk("a", "Between"))
    await session.choose("yes", result("c", "one"), call("d"), interrupted({"toolCallId": "d"}))
    await session.choose("yes", result("d", "two"))
    texts = [
        each["content"] for each in await session.kept() if isinstance(each.get("content"), str)
    ]
    assert texts == ["one", "Between", "two"]


async def test_a_result_is_kept_right_after_its_call_as_models_demand(session):
    await session.turn(call("c"), call("d"), chunk("a", "Wait"), result("c", "1"), result("d", "2"))
    calls, *rest = (await session.kept())[1:]
    assert [each["id"] for each in calls["toolCalls"]] == ["c", "d"]
    assert [each["content"] for each in rest] == ["1", "2", "Wait"]


@pytest.mark.parametrize(
    ("interrupt", "title"),
    [
        ({"message": 'Approve Deploy({"to":"staging"})?'}, "Deploy"),
        ({"message": "It is Friday."}, "Deploy: It is Friday."),
        ({"responseSchema": {"enum": ["accept", "reject"]}}, "Deploy"),
    ],
)
async def test_an_approval_shows_the_call(session, interrupt, title):
    arguments = '{"to": "staging"}'
    await session.turn(call("c", "Deploy", arguments), interrupted({"toolCallId": "c"} | interrupt))
    assert session.question.text == approval(title, arguments)


def announced(value, **more):
    """LangGraph's default: a custom event, and then a run that ends as any other."""
    text = value if isinstance(value, str) else json.dumps(value)
    raw = {"id": "i0", "value": value, **more}
    return {"type": "CUSTOM", "name": "on_interrupt", "value": text, "rawEvent": raw}


def as_outcome(value):
    """With its `emit_interrupt_outcome`."""
    message = value if isinstance(value, str) else None
    metadata = {"langgraph": {"raw": value}}
    return interrupted({"reason": "langgraph:interrupt", "message": message, "metadata": metadata})


from_langgraph = pytest.mark.parametrize(
    "ways", [[announced], [as_outcome], [announced, as_outcome]]
)


@from_langgraph
@pytest.mark.parametrize("value", ["Which city?", {"question": "Which city?"}])
async def test_an_interrupt_of_langgraphs_is_a_question(session, ways, value):
    await session.turn(*(way(value) for way in ways))
    assert "Which city?" in session.question.text
    await session.choose("Oslo")
    resume = [{"interruptId": "i0", "status": "resolved", "payload": "Oslo"}]
    assert session.requests[-1]["resume"] == resume


async def test_an_interrupt_of_langgraphs_may_have_a_schema_and_needs_no_raw_event(session):
    await session.turn(announced("Deploy?", response_schema={"type": "boolean"}))
    await session.choose("no")
    assert session.requests[-1]["resume"][0]["payload"] is False
    await session.turn(announced({"message": "Which city?"}) | {"rawEvent": None})
    assert session.question.text == "Which city?"


@from_langgraph
async def test_langchains_review_of_tool_calls_is_an_approval_for_each(session, ways):
    value = {"action_requests": [{"name": "Deploy", "args": {"to": to}} for to in ("qa", "prod")]}
    await session.turn(*(way(value) for way in ways))
    for to, option in (("qa", "yes"), ("prod", "no")):
        assert session.question.text == approval("Deploy", {"to": to})
        assert session.question.options == ("yes", "no")
        await session.choose(option)
    [entry] = session.requests[-1]["resume"]
    assert entry["payload"] == {"decisions": [{"type": "approve"}, {"type": "reject"}]}


async def test_a_file_that_comes_with_an_answer_is_not_dropped_in_silence(session):
    await session.turn(interrupted({"reason": "input_required"}))
    with_file = evolve(FIRST.message, files=(File("a.txt", b"a"),))
    assert "Send the file again" in await session.choose("Here", message=with_file)
