"""NDJSON and server-sent events, from the chunks of a response to an answer."""

import asyncio
import json
from contextlib import asynccontextmanager, suppress
from functools import reduce
from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from tests.adapters.test_agents import TURN
from tests.fuzz.strategies import LONG_NUMBER, cut_up, damaged, json_values, soup
from threadwise import HttpAgent, OpenAIAgent
from threadwise.adapters.email.composing import compose
from threadwise.domain.conversation.answer import Answer, BadOutput, extend
from threadwise.domain.delivery.layout import LetterLayout, lay_out
from threadwise.domain.delivery.steps import Action, Step
from threadwise.domain.email.policy import EmailPolicy
from threadwise.ports.agent import AgentError

texts = soup(
    "word", " ", "QUJD", "=", "text", "file", "image/", "png", ";", '"', "é", "/", max_size=5
)
# fmt: off
noise = soup(
    b"\n", b"\r\n", b"data:", b"data: [DONE]", b": ", b"{", b"}", b"[" * 2_000, b'"type":', b'"text"', b",",
    b"\xef\xbb\xbf", b"\xff\xfe", LONG_NUMBER.encode(),
)
NDJSON = [
    {"type": "text", "text": "a"},
    {"type": "notice", "text": "a"},
    {"type": "file", "name": "a", "data": "QUJD", "media_type": "image/png", "resend": True},
]
EVENTS = [
    {"choices": [{"delta": {"content": "a"}, "finish_reason": None}]},
    {"choices": [{"delta": {"content": "a"}, "finish_reason": "stop"}]},
    {"error": {"message": "no"}},
]
ENVELOPE = dict.fromkeys(["message_id", "in_reply_to", "auto_submitted", "postscript", "subject"], "") | {
    "to": ["ann@example.org"], "cc": [], "references": []
}
# fmt: on


def http_agent():
    return HttpAgent(url="http://agent.invalid")


def openai_agent():
    return OpenAIAgent(base_url="http://agent.invalid", model="m")


def answer_of(agent, chunks):
    """The chunks come from memory, so that each is cut exactly there."""

    async def iter_any():
        for chunk in chunks:
            yield chunk

    @asynccontextmanager
    async def post(*_, **__):
        yield SimpleNamespace(status=200, content=SimpleNamespace(iter_any=iter_any))

    async def outputs():
        return [output async for output in agent(TURN)]

    agent._sessions.append(SimpleNamespace(post=post))
    return reduce(extend, asyncio.run(outputs()), Answer())


def streams(samples, prefix):
    line = damaged(samples, json_values(texts)).map(
        lambda value: prefix + json.dumps(value).encode()
    )
    return st.lists(st.one_of(line, line, line, noise), max_size=3).map(b"\n".join)


def check_mailable(answer):
    for part in lay_out(answer, LetterLayout()):
        envelope = ENVELOPE | {"attach": range(len(part.files))}
        step = Step(job_id="j", number=0, action=Action.POST, part=part, envelope=envelope)
        policy = EmailPolicy(address="bot@example.org", allow="*", sender_authentication="off")
        assert compose(step, policy).isascii()


@given(streams(NDJSON, b""))
def test_any_ndjson_is_an_answer_that_can_be_sent_or_is_refused(stream):
    with suppress(BadOutput):
        check_mailable(answer_of(http_agent(), [stream]))


@given(texts, texts)
def test_a_file_can_be_sent_whatever_its_name_and_type(name, media_type):
    line = {"type": "file", "name": name, "data": "QUJD", "media_type": f"image/{media_type}"}
    check_mailable(answer_of(http_agent(), [json.dumps(line).encode()]))


@given(streams(EVENTS, b"data: "))
def test_any_event_stream_is_an_answer_that_can_be_sent_or_is_refused(stream):
    with suppress(BadOutput, AgentError):
        check_mailable(answer_of(openai_agent(), [stream]))


@given(
    st.lists(st.text(st.characters(codec="utf-8", min_codepoint=1), min_size=1), min_size=1),
    st.sampled_from(["\n", "\r\n", "\n\n"]),
    st.data(),
)
def test_text_arrives_whole_however_the_stream_is_cut(pieces, newline, data):
    def chunks(lines):
        return data.draw(cut_up(newline.join(lines).encode()))

    ndjson = [json.dumps({"type": "text", "text": p}, ensure_ascii=False) for p in pieces]
    deltas = [
        json.dumps({"choices": [{"delta": {"content": p}}]}, ensure_ascii=False) for p in pieces
    ]
    events = [": hello", *(f"data: {delta}" for delta in [*deltas, "[DONE]"])]
    assert answer_of(http_agent(), chunks(ndjson)).text == "".join(pieces)
    assert answer_of(openai_agent(), chunks(events)).text == "".join(pieces)
