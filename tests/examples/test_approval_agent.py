"""With the real pydantic-ai, and a function in the place of a model."""

from importlib.util import find_spec
from runpy import run_path

import pytest

from tests.examples.running import EXAMPLES
from tests.support.required import require
from threadwise.domain.conversation import commands
from threadwise.testing import Sandbox


@pytest.fixture(params=["matrix", "mattermost", "email"])
def bot(request, monkeypatch):
    require(find_spec("pydantic_ai"), "pydantic-ai")
    from pydantic_ai import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    async def model(messages, _):
        parts = [part for message in messages for part in message.parts]
        if parts[-1].part_kind == "user-prompt" and parts[-1].content.startswith("restart"):
            service = parts[-1].content.split()[1]
            return ModelResponse([ToolCallPart("restart", {"service": service})])
        results = [part.content for part in parts if part.part_kind == "tool-return"]
        return ModelResponse([TextPart(f"I know: {'; '.join(results) or 'nothing'}")])

    monkeypatch.setenv("MODEL", "test")
    monkeypatch.setenv("APPROVERS", "bo")
    example = run_path(str(EXAMPLES / "approval_agent.py"))
    with example["ops"].override(model=FunctionModel(model)):
        with Sandbox(example["agent"], request.param, raise_errors=True) as bot:
            yield bot


def ask(bot):
    return bot.say("ann", "restart db", mention=True, cc=["bo"])


def restarts(capsys):
    return [line for line in capsys.readouterr().out.splitlines() if line.startswith("restarting")]


def test_the_tool_runs_once_after_approval_and_is_remembered(bot, capsys):
    root = ask(bot)
    assert root.answer.text.startswith('May I run `restart {"service":"db"}`?')
    assert bot.say("ann", "yes", thread=root, cc=["bo"]).answer.text == commands.MAY_NOT_DECIDE
    assert bot.say("ann", "well?", thread=root, cc=["bo"]).answer.text == "I know: nothing"
    assert restarts(capsys) == []
    bot.restart()
    assert bot.say("bo", "yes", thread=root).answer.text == "I know: db is up again"
    bot.say("bo", "yes", thread=root)
    bot.restart()
    assert bot.say("ann", "and?", thread=root).answer.text == "I know: db is up again"
    assert restarts(capsys) == ["restarting db"]


@pytest.mark.parametrize("is_refused", [True, False])
def test_a_refusal_or_an_expiry_is_a_denial(bot, capsys, is_refused):
    root = ask(bot)
    bot.say("bo", "no", thread=root) if is_refused else bot.wait(86_401)
    assert "denied" in bot.sent[-1].text
    assert restarts(capsys) == []


def test_a_reset_withdraws_the_approval(bot, capsys):
    root = ask(bot)
    bot.say("ann", "!reset", thread=root, cc=["bo"])
    assert bot.say("bo", "yes", thread=root).answer.text == "I know: nothing"
    assert restarts(capsys) == []
