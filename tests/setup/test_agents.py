"""`init` for the agents that people already have."""

import pytest

from tests.setup.commands import terminal
from tests.setup.test_files import CHAT, SECRETS
from threadwise.app.config.file import load_config


@pytest.mark.parametrize("kind", ["acp", "Command"])
async def test_a_program_is_split_as_a_shell_would(cli, kind):
    code, output = await cli.run(*CHAT, "--agent", kind, "--program", "run ' a b' ${X} {session}")
    assert (code, "run anything as your user" in output) == (0, True)
    assert cli.written()["agent"] == {
        "kind": kind.lower(),
        "argv": ["run", " a b", "$${X}", "{session}"],
    }
    assert list(cli.folder.iterdir()) == [cli.file]


@pytest.mark.parametrize("kind", ["a2a", "ag-ui"])
async def test_a_service_has_a_url_and_perhaps_a_token(cli, kind):
    cli.export(AGENT_TOKEN="hunter2")
    await cli.run(*CHAT, "--agent", kind, "--endpoint", "http://127.0.0.1:9000")
    assert cli.written()["agent"] == {
        "kind": kind,
        "url": "http://127.0.0.1:9000",
        "token": "${AGENT_TOKEN}",
    }


async def test_a_kind_is_chosen_on_a_terminal(cli):
    async with terminal(*CHAT) as screen:
        await screen.answer("The agent", "command")
        await screen.answer("The command", "rev | rev")
        await screen.answer("needs a shell", "tr a-z A-Z")
        assert await screen.exit_code() == 0
    assert load_config(cli.file, environment=SECRETS).agent.argv == ("tr", "a-z", "A-Z")


@pytest.mark.parametrize(
    ("flags", "problem"),
    [
        (["--agent", "acp"], "--program: is required"),
        (["--agent", "acp", "--program", "run 'a"], "--program: has a quote"),
        (["--agent", "acp", "--program", "KEY=hunter2 run"], "--program: starts with a variable"),
        (["--agent", "a2a", "--endpoint", "example.org"], "--endpoint: must be a URL"),
        (["--agent", "agui"], "or be acp, command, a2a, ag-ui"),
        (["--program", "cat"], "--program: does not go with"),
    ],
)
async def test_a_wrong_answer_is_named(cli, flags, problem):
    code, output = await cli.run(*CHAT, *flags)
    assert (code, list(cli.folder.iterdir())) == (2, [])
    assert problem in output
    assert "hunter2" not in output
