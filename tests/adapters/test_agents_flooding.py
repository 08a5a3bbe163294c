"""An agent that sends much and says nothing is refused, and a long answer is not."""

import pytest

from tests.adapters.test_agents import delta, endpoint, outputs
from tests.adapters.test_models import DONE, event, said
from tests.support.agents import texts
from threadwise import HttpAgent, Notice
from threadwise.domain.conversation.answer import BadOutput
from threadwise.domain.conversation.commands import FAILED
from threadwise.testing import Sandbox

TEXT = b'{"type": "text", "text": "a"}\n'
MANY = 100_000


def thought(text):
    return event({"choices": [{"delta": {"content": "", "reasoning_content": text}}]})


@pytest.mark.parametrize(
    "line", [b"\n", b'{"type": "text", "text": ""}\n', b'{"type": "notice", "text": "a"}\n']
)
async def test_an_endpoint_that_floods_is_refused(line):
    async with endpoint(line * MANY, TEXT) as (url, _):
        with pytest.raises(BadOutput, match="without adding to its answer"):
            await outputs(HttpAgent(url=url))


@pytest.mark.parametrize("line", [b"\n", b": ping\n", delta(""), delta("\n"), thought("")])
async def test_a_model_that_floods_is_refused(line):
    with pytest.raises(BadOutput, match="without adding to its answer"):
        await said(line * MANY, delta("a"), DONE)


@pytest.mark.parametrize("output", ["", "\n", Notice("Working")])
def test_a_python_agent_that_floods_is_refused(output):
    async def agent(turn):
        for _ in range(MANY):
            yield output
        yield "done"

    with Sandbox(agent, "mattermost") as bot:
        bot.say("ann", "hi", mention=True)
        assert texts(bot.sent)[-1].endswith(FAILED)


@pytest.mark.parametrize("piece", [thought("a"), delta("a")], ids=["field", "tag"])
async def test_long_thoughts_are_no_flood(piece):
    assert await said(delta("<think>"), piece * 60_000, delta("</think>b"), DONE) == "b"


@pytest.mark.parametrize("piece", [thought("a" * 1000), delta("a" * 1000)], ids=["field", "tag"])
async def test_thoughts_have_an_end(piece):
    with pytest.raises(BadOutput, match="thoughts are longer than 2,000,000"):
        await said(delta("<think>"), piece * 2001, delta("</think>b"), DONE)


async def test_an_answer_in_single_characters_with_keep_alives_between_is_no_flood():
    assert await said((delta("a") + b": ping\n\n") * 30_000, DONE) == "a" * 30_000
