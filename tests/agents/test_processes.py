"""An agent's program: its settings, what it inherits, and that nothing of it is left behind."""

import asyncio
import os
import signal
import subprocess
import time
from functools import partial
from pathlib import Path

import pytest

from tests.agents.support import Bot
from tests.mattermost.people import stand_in_cast
from tests.support.running import process, write_config
from tests.support.waiting import eventually
from threadwise import CommandAgent, ConfigError, Limits
from threadwise.adapters.agents.processes import Program, start_child
from threadwise.app.config.tables import TableReader, read_toml
from threadwise.domain.inputs.settings import secrets_of
from threadwise.ports.agent import AgentRefused
from threadwise.testing.servers.mattermost import MattermostStandIn

# A child, and a grandchild that ignores SIGTERM.
FAMILY = [
    "sh",
    "-c",
    "(trap '' TERM; echo $THREADWISE_FOLDER >folder; echo $$ >group; exec sleep 100) & wait",
]
# The watcher is told of a group before the program is given its input.
FAMILY_AFTER_INPUT = [*FAMILY[:2], f"read -r _; {FAMILY[2]}"]


def read(folder, text, **environment):
    reader = TableReader(folder, environment)
    return reader.read(Program, read_toml(text), "agent") or reader.faults


async def output_of(program):
    child = await start_child(program)
    output = await child.stdout.read()
    assert await child.wait() == 0
    return output.decode()


def living(group):
    """A zombie is dead, however long the machine's init takes to reap it."""
    table = subprocess.check_output(["ps", "-A", "-o", "pgid=,stat="], text=True)
    return sum(
        id_ == group and state[0] != "Z" for id_, state in map(str.split, table.splitlines())
    )


async def group_in(folder):
    path = folder / "group"
    return await eventually(lambda: path.exists() and path.read_text().strip())


async def gone(group):
    await eventually(lambda: not living(group), 20)
    return True


def test_arguments_are_kept_exactly_and_variables_are_secrets(tmp_path):
    text = 'argv = ["x", " a, b ", "", "${KEY}"]\nenv = { A = "k=${KEY}", B = "$${KEY}", C = "1" }'
    program = read(tmp_path, text, KEY="hunter2")
    assert program.argv == ("x", " a, b ", "", "hunter2")
    assert program.env == {"A": "k=hunter2", "B": "${KEY}", "C": "1"}
    assert secrets_of(program) == {"k=hunter2", "${KEY}"}
    assert "hunter2" not in repr(program)


@pytest.mark.parametrize(
    ("text", "key", "problem"),
    [
        ('argv = "hermes acp"', "argv", "must be a list"),
        ('argv = "${WORDS}"', "argv", "must be a list"),
        ("argv = []", "argv", "must start with a program"),
        ('argv = ["x", "\\u0000"]', "argv", "NUL"),
        ('argv = ["x"]\nenv = ["A=b"]', "env", "must be a table"),
        ('argv = ["x"]\nenv.PORT = 80', "env", "PORT must be text in quotes"),
        ('argv = ["x"]\nenv."A=b" = "c"', "env", "holds ="),
        ('argv = ["x"]\nenv.A = "${UNSET}"', "env", "UNSET is not set"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, text, key, problem):
    [(where, found)] = read(tmp_path, text, WORDS="hermes acp")
    assert (where, problem in found) == (f"agent.{key}", True)


def test_python_settings_are_checked_too():
    with pytest.raises(ConfigError, match="env: PORT must be text"):
        Program(argv=["x"], env={"PORT": 80})


@pytest.mark.parametrize(
    ("text", "cwd"),
    [
        ('argv = ["./bin/here"]', ""),
        ('argv = ["./here"]\ncwd = "bin"', "bin"),
        ('argv = ["here"]\nenv.PATH = "bin"', ""),
    ],
)
async def test_paths_start_beside_the_configuration(tmp_path, text, cwd):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/here").write_text("#!/bin/sh\npwd")
    (tmp_path / "bin/here").chmod(0o755)
    assert await output_of(read(tmp_path, text)) == f"{tmp_path / cwd}\n"


async def test_no_secret_is_inherited(monkeypatch):
    for name in ("MATRIX_TOKEN", "THREADWISE_MATRIX__PASSWORD", "HTTPS_PROXY", "LC_TOKEN"):
        monkeypatch.setenv(name, "hunter2")
    seen = await output_of(Program(argv=["env"], env={"OWN": "mine"}))
    assert {"OWN=mine", f"PATH={os.environ['PATH']}"} <= set(seen.splitlines())
    assert "hunter2" not in seen


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ('argv = ["no-such-program"]', "no-such-program is not found on PATH"),
        ('argv = ["./missing"]', "./missing is not found from"),
        ('argv = ["./plain"]', "plain is not executable"),
        ('argv = ["echo hello"]', "No shell splits it"),
        ('argv = ["sh"]\ncwd = "plain"', "plain is no folder"),
    ],
)
async def test_a_program_that_cannot_start_is_a_clear_error(tmp_path, text, problem):
    (tmp_path / "plain").touch()
    program = read(tmp_path, text)
    with pytest.raises(AgentRefused, match=problem):
        await start_child(program)
    finding = await CommandAgent(argv=program.argv, cwd=program.cwd).check()
    assert (finding.status, problem in finding.detail + finding.fix) == ("fault", True)


@pytest.mark.parametrize("content", [b"echo hello\n", b"#!/bin/sh\r\n"])
async def test_a_script_without_a_usable_first_line_is_named(tmp_path, content):
    (tmp_path / "script").write_bytes(content)
    (tmp_path / "script").chmod(0o755)
    with pytest.raises(AgentRefused, match="first line must be #!"):
        await start_child(Program(argv=["./script"], cwd=tmp_path))


async def test_a_line_may_be_long():
    child = await start_child(Program(argv=["head", "-c", "3000000", "/dev/zero"]))
    assert len(await child.stdout.readline()) == 3_000_000
    await child.end()


async def test_the_group_ends_with_the_child(tmp_path):
    child = await start_child(Program(argv=FAMILY, cwd=tmp_path))
    group = await group_in(tmp_path)
    os.kill(child.pid, signal.SIGKILL)
    assert await child.wait() == -signal.SIGKILL
    assert await gone(group)


async def test_the_group_ends_if_the_start_is_cancelled(tmp_path):
    starting = asyncio.create_task(start_child(Program(argv=FAMILY, cwd=tmp_path)))
    while not (tmp_path / "group").exists():
        await asyncio.sleep(0)
        time.sleep(0.05)  # the program must outrun the loop
    if not starting.cancel():
        await starting.result().end()
    assert await gone(await group_in(tmp_path))


async def test_the_group_ends_at_stop(tmp_path):
    async with Bot(partial(CommandAgent, argv=FAMILY, cwd=tmp_path)) as bot:
        thread = bot.thread()
        thread.post("Hello")
        assert living(group := await group_in(tmp_path)) == 2
        await thread.say("!stop")
        assert await gone(group)


@pytest.mark.slow
async def test_the_group_ends_at_a_timeout(tmp_path):
    limits = Limits(agent_timeout_seconds=1)
    async with Bot(partial(CommandAgent, argv=FAMILY, cwd=tmp_path), limits=limits) as bot:
        await bot.thread().say("Hello")
        assert await gone(await group_in(tmp_path))


@pytest.mark.parametrize(
    "how",
    [pytest.param(signal.SIGTERM, marks=pytest.mark.slow), signal.SIGKILL],
    ids=lambda how: how.name,
)
async def test_the_group_and_the_folder_go_with_the_gateways_process(tmp_path, how):
    async with MattermostStandIn() as server, stand_in_cast(server) as cast:
        write_config(
            tmp_path,
            "",
            agent={"kind": "command", "argv": FAMILY_AFTER_INPUT},
            mattermost=cast.table(),
            limits={"shutdown_grace_seconds": 0},
        )
        async with process(tmp_path) as gateway:
            await cast.ann.say(await cast.ann.direct_chat_with(cast.bot), "Hello")
            assert living(group := await group_in(tmp_path)) == 2
            gateway.send_signal(how)
            await gateway.wait()
            assert await gone(group)
            folder = Path((tmp_path / "folder").read_text().strip())
            await eventually(lambda: not folder.exists(), 10)
