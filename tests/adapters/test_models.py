"""What servers of language models do besides answering. They are stand-ins, with real wordings."""

import json
from contextlib import asynccontextmanager

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from attrs import evolve

from tests.adapters.test_agents import TURN, delta, endpoint, outputs
from tests.adapters.test_agents_away import answering, failure_of
from threadwise import OpenAIAgent
from threadwise.domain.conversation.turn import HistoryEntry
from threadwise.ports.agent import AgentAway, AgentError, AgentRefused

DONE = b"data: [DONE]\n\n"
LONG_TURN = evolve(
    TURN,
    history=tuple(
        HistoryEntry(role=role, text=f"{n:100}") for n in range(8) for role in ("user", "assistant")
    ),
)


def event(value):
    return b"data: " + json.dumps(value).encode() + b"\n\n"


def finish(reason):
    return event({"choices": [{"delta": {}, "finish_reason": reason}]})


def error(message):
    return json.dumps({"error": {"message": message}}).encode()


@asynccontextmanager
async def model(refusal_of, **settings):
    """It says "hi" unless `refusal_of` the request is a status and a body."""
    requests = []

    async def handle(request):
        requests.append(await request.json())
        status, body = refusal_of(requests[-1]) or (200, delta("hi") + DONE)
        return web.Response(status=status, body=body)

    application = web.Application()
    application.router.add_post("/chat/completions", handle)
    async with TestServer(application) as server:
        async with OpenAIAgent(base_url=str(server.make_url("")), model="m", **settings) as agent:
            yield agent, requests


async def said(*chunks):
    async with endpoint(*chunks) as (url, _):
        return "".join(await outputs(OpenAIAgent(base_url=url, model="m")))


# fmt: off
OVERLONG = {
    "openai": (400, error("This model's maximum context length is 4097 tokens. However, you requested 4203")),
    "openai's code": (400, json.dumps({"error": {"message": "x" * 400, "code": "context_length_exceeded"}}).encode()),
    "openai's rate": (429, error("Request too large for gpt-4o in organization o on tokens per min (TPM)")),
    "vllm": (400, error("The decoder prompt (length 8825) is longer than the maximum model length of 8192.")),
    "vllm in the stream": (200, event({"object": "error", "message": "The prompt (total length 25938) is too long to fit into the model (context length 4096)."})),
    "llama.cpp": (400, error("request (9000 tokens) exceeds the available context size (4096 tokens), try increasing it")),
    "llama.cpp in the stream": (200, b'error: {"code": 400, "message": "the request exceeds the available context size"}\n\n' + DONE),
    "ollama": (400, error("the prompt is longer than the context length currently available to the model")),
    "ollama's runner": (500, error("the input length exceeds the context length")),
    "ollama's cloud": (400, error("prompt too long; exceeded max context length by 512 tokens")),
    "litellm": (400, error("litellm.ContextWindowExceededError: litellm.BadRequestError: no")),
    "a proxy": (413, b"<html>"),
    "no room for an answer": (200, finish("length") + DONE),
}
# fmt: on


@pytest.mark.parametrize("server", OVERLONG)
async def test_an_overlong_prompt_is_sent_again_with_less_history(server):
    async with model(lambda body: len(body["messages"]) > 5 and OVERLONG[server]) as (agent, seen):
        assert [text async for text in agent(LONG_TURN)] == ["hi"]
    assert len(seen) <= 4
    assert seen[-1]["messages"][-3:] == seen[0]["messages"][-3:]


async def test_a_message_that_is_too_long_by_itself_is_refused():
    async with model(lambda _: OVERLONG["ollama's runner"]) as (agent, seen):
        with pytest.raises(AgentRefused, match=r"even without history.*context length"):
            await anext(agent(LONG_TURN))
    assert len(seen[-1]["messages"]) == 1
    assert len({json.dumps(body) for body in seen}) == len(seen)


async def test_nothing_is_asked_again_after_another_refusal_or_once_text_is_out():
    for reply in ((400, error("bad role")), (200, delta("a") + OVERLONG["vllm in the stream"][1])):
        async with model(lambda _, reply=reply: reply) as (agent, seen):
            with pytest.raises(AgentError, match=r"bad role|too long to fit"):
                [text async for text in agent(LONG_TURN)]
        assert len(seen) == 1


async def test_max_tokens_gets_its_newer_name_where_the_old_is_refused():
    refusal = error(
        "Unsupported parameter: 'max_tokens' is not supported with this model. "
        "Use 'max_completion_tokens' instead."
    )
    async with model(lambda b: "max_tokens" in b and (400, refusal), max_tokens=9) as (agent, seen):
        for _ in range(2):
            assert [text async for text in agent(TURN)] == ["hi"]
    assert [body.get("max_completion_tokens") for body in seen] == [None, 9, 9]
    async with model(lambda _: (400, refusal), max_tokens=9) as (agent, seen):
        with pytest.raises(AgentRefused, match="Unsupported"):
            await anext(agent(TURN))
    assert len(seen) == 2


@pytest.mark.parametrize(
    ("reason", "cause"), [("length", "length limit"), ("content_filter", "content filter")]
)
async def test_an_answer_that_would_be_cut_again_is_marked(reason, cause):
    text = await said(delta("half"), finish(reason), event({"choices": [{"delta": {}}]}), DONE)
    assert text == f"half\n\n(The answer was cut off by the model's {cause}.)"
    with pytest.raises(AgentRefused, match=cause):
        await said(delta("<think>hm"), finish(reason), DONE)


@pytest.mark.parametrize(
    "end",
    [
        finish("abort"),
        finish("error"),
        event({"choices": [{"error": {"message": "oom"}}]}),
        event({"object": "error", "message": "oom"}),
        b'error: {"message": "oom"}\n\n',
        b"event: error\ndata: oom\n\n",
    ],
)
async def test_an_answer_that_is_broken_off_fails_the_attempt(end):
    with pytest.raises(AgentError, match=r"abort|error|oom") as caught:
        await said(delta("half"), end, DONE)
    assert type(caught.value) is AgentError


async def test_a_busy_model_may_say_so_in_the_stream():
    with pytest.raises(AgentAway):
        await said(event({"error": {"code": 429, "message": "busy"}}))


async def test_content_may_be_a_list_of_parts_or_a_refusal():
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]}
    parts = [thinking, {"type": "text", "text": "a"}, {"type": "text", "text": "b"}, 5]
    refusal = event({"choices": [{"delta": {"content": None, "refusal": "No."}}]})
    assert await said(delta(parts), refusal, DONE) == "abNo."


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("\n<think>\na < b </th\n</think>\n\nYes", "Yes"),
        ("<think></think> <think>b</think><b>", "<b>"),
        ("<think>a</think>Write <think>b</think>.", "Write <think>b</think>."),
        *((text, text) for text in ("Use `<think>a</think>`", "<think> is a tag", " <thin", " a")),
    ],
)
async def test_leading_thoughts_are_left_out_wherever_the_chunks_are_cut(text, shown):
    for pieces in [list(text), *([text[:n], text[n:]] for n in range(len(text)))]:
        assert await said(*map(delta, pieces), DONE) == shown


@pytest.mark.parametrize("text", ["<think>a</think>\n", "<think>\nnever closed"])
async def test_thoughts_alone_are_no_answer(text):
    with pytest.raises(AgentError, match="empty"):
        await said(delta(text), DONE)


async def test_a_query_stays_behind_the_path_and_out_of_errors():
    seen = []

    async def handle(request):
        seen.append(request.raw_path)
        return web.Response(status=400, text=f"{request.raw_path} has {request.query['key']}")

    application = web.Application()
    application.router.add_route("*", "/{path:.*}", handle)
    query = "?api-version=1&key=s3cret%2Bs3cret"
    async with TestServer(application) as server:
        agent = OpenAIAgent(base_url=f"http://127.0.0.1:{server.port}/v1/{query}", model="m")
        shown = [await failure_of(agent), await agent.check(), agent]
    assert seen == [f"/v1/chat/completions{query}", f"/v1/models{query}"]
    assert "s3cret" not in repr(shown)


async def test_a_key_that_the_stream_repeats_is_hidden():
    async with answering((200, 'data: {"error": "bad key s3cret"}')) as url:
        failure = await failure_of(OpenAIAgent(base_url=url, model="m", api_key="s3cret"))
    assert str(failure) == "the model failed: bad key [secret]"
