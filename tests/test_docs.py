"""Every example in the README and docs/ runs.

A python block runs by itself, in an empty folder, with no network. Every function in it must run:

- `test_*` functions are called without arguments, and `Test*` classes go to pytest
- an `agent` that nothing has called is asked something in a sandbox
- a function of `gateway`, and perhaps `session`, gets a running gateway with a Matrix account
- a `Gateway` gets accounts in memory in place of its own. `run()` returns once each has answered.
  `threadwise.toml` is the page's first configuration.

A toml block loads as configuration, with an agent and an account added if it has none.

A block whose first line is `# name.py` is also a module for the page's other blocks. One that starts
with `# pyproject.toml` must be part of the spool example's.
"""

import ast
import asyncio
import inspect
import os
import re
import socket
import subprocess
import sys
import textwrap
import tomllib
from contextlib import asynccontextmanager
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.support.waiting import eventually
from threadwise import Gateway
from threadwise.app.config.registry import platforms
from threadwise.domain.conversation import commands
from threadwise.testing import MemoryAccount, MemoryStore, Sandbox

ROOT = Path(__file__).parents[1]
SPOOL = ROOT / "examples/spool"
SPOOL_PROJECT = (SPOOL / "pyproject.toml").read_text()
FENCE = re.compile(r"^( *)```(python|py|toml)\b.*\n((?s:.*?))^\1```", re.MULTILINE)
ACCOUNT = '\n[mattermost]\nurl = "https://chat.example.org"\ntoken = "t"\nallow = ["ann"]\n'
AGENT = '\n[agent]\nkind = "python"\ntarget = "bot:agent"\n'
PLATFORMS = {"matrix", "mattermost", "email", "spool"}


class Block(NamedTuple):
    page: Path
    line: int
    language: str
    text: str

    def __str__(self):
        return f"{self.page.name}:{self.line}"

    @property
    def file_name(self):
        return (match := re.match(r"# (\w+\.(py|toml))\n", self.text)) and match[1]


def blocks_of(page):
    text = page.read_text()
    return [
        Block(page, text.count("\n", 0, m.start()) + 1, m[2], textwrap.dedent(m[3]))
        for m in FENCE.finditer(text)
    ]


BLOCKS = [
    b for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] for b in blocks_of(page)
]
PYTHON = [block for block in BLOCKS if block.language != "toml"]
TOML = [block for block in BLOCKS if block.language == "toml"]


def made_up(variable):
    if re.search("DATABASE|POSTGRES|DSN", variable):
        return "postgresql://db.example.org/threadwise"
    return "https://example.org" if variable.endswith("URL") else "made-up-for-the-docs"


def completed(configuration):
    tables = tomllib.loads(configuration).keys()
    return configuration + AGENT * ("agent" not in tables) + ACCOUNT * tables.isdisjoint(PLATFORMS)


@pytest.fixture
def folder(block, tmp_path, monkeypatch):
    """What a reader of the page would have: its files, its variables, and the spool installed."""
    (tmp_path / "bot.py").write_text("async def agent(turn): return 'Hello'")
    blocks = blocks_of(block.page)
    for other in blocks:
        if other.file_name and other.language != "toml":
            (tmp_path / other.file_name).write_text(other.text)
        for variable in re.findall(r"(?:\$\{|environ\[\")(\w+)", other.text):
            monkeypatch.setenv(variable, made_up(variable))
    tables = [b.text for b in blocks if b.language == "toml" and b.file_name != "pyproject.toml"]
    (tmp_path / "threadwise.toml").write_text(completed(tables[0] if tables else ""))

    (installed := tmp_path / "threadwise_spool-0.dist-info").mkdir()
    (installed / "METADATA").write_text("Name: threadwise-spool\nVersion: 0\n")
    (installed / "entry_points.txt").write_text(
        "[threadwise.platforms]\nspool = threadwise_spool.platform:PLATFORM\n"
    )
    monkeypatch.syspath_prepend(SPOOL)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)

    def refuse(*arguments, **options):
        pytest.fail(f"{block} reaches for the network")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    platforms.cache_clear()
    yield tmp_path
    platforms.cache_clear()
    for module in tmp_path.glob("*.py"):
        sys.modules.pop(module.stem, None)


def has_answered(account):
    assert commands.FAILED not in [post.text for post in account.sent]
    return any(not post.is_notice for post in account.sent)


@asynccontextmanager
async def talking(gateway):
    """Serve, and see each account answer."""
    serving = asyncio.create_task(gateway.serve())
    try:
        await asyncio.wait_for(gateway.ready(), 10)
        for account in gateway.stand_ins:
            account.say("ann", "Hello", mention=True, channel="room")
            await eventually(lambda account=account: has_answered(account), 10)
        yield
    finally:
        gateway.stop()
        await serving


@pytest.fixture
def in_memory(monkeypatch):
    build = Gateway.__init__

    def build_in_memory(self, *, accounts, **options):
        self.stand_ins = [
            each
            if isinstance(each, MemoryAccount)
            else MemoryAccount(each.platform, name=each.name)
            for each in accounts
        ]
        if not type(options.get("store")).__module__.startswith("threadwise.testing"):
            options["store"] = MemoryStore()
        build(self, accounts=self.stand_ins, **options)

    async def converse(gateway):
        async with talking(gateway):
            pass

    monkeypatch.setattr(Gateway, "__init__", build_in_memory)
    monkeypatch.setattr(Gateway, "run", lambda self, **options: asyncio.run(converse(self)))


async def call_with_gateway(function):
    sessions = []

    async def agent(turn):
        sessions.append(turn.session)
        return "Hello"

    gateway = Gateway(agent=agent, accounts=[MemoryAccount("matrix")])
    async with talking(gateway):
        known = {"gateway": gateway, "session": sessions[0]}
        await function(*(known[name] for name in inspect.signature(function).parameters))


def functions_in(nodes):
    return [node for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)]


def note_calls(tree):
    """Have each function take its name out of `never_ran`."""
    for function in functions_in(ast.walk(tree)):
        note = ast.parse(f"never_ran.discard({function.name!r})").body[0]
        function.body.insert(0, ast.increment_lineno(note, function.lineno - 1))


def run(block, folder):
    tree = ast.parse("\n" * block.line + block.text)  # a traceback then shows the page's lines
    if any(isinstance(node, ast.ClassDef) and node.name.startswith("Test") for node in tree.body):
        (folder / "test_block.py").write_text(block.text)
        command = [sys.executable, "-m", "pytest", "-q", "test_block.py"]
        subprocess.check_call(command, env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)})
        return
    never_ran = {function.name for function in functions_in(ast.walk(tree))}
    namespace = {"__name__": "__main__", "never_ran": never_ran}
    note_calls(tree)
    exec(compile(tree, block.page, "exec"), namespace)
    for name in [function.name for function in functions_in(tree.body)]:
        function = namespace[name]
        if name.startswith("test_"):
            if inspect.iscoroutine(result := function()):
                asyncio.run(result)
        elif name in never_ran and "gateway" in inspect.signature(function).parameters:
            asyncio.run(call_with_gateway(function))
    if "agent" in never_ran:
        with Sandbox(namespace["agent"], "matrix") as bot:
            assert bot.say("ann", "Hello", mention=True).answers
    assert not never_ran, f"{block} never runs {sorted(never_ran)}"


def run_without_errors(block, folder, caplog):
    """The gateway outlives an agent that fails, and only says so in its log."""
    run(block, folder)
    assert not [record for record in caplog.records if record.levelname in ("WARNING", "ERROR")]


@pytest.mark.parametrize("block", PYTHON, ids=str)
def test_a_python_block_runs(block, folder, in_memory, caplog):
    run_without_errors(block, folder, caplog)


@pytest.mark.parametrize("block", TOML, ids=str)
def test_a_toml_block_loads(block, folder):
    if block.file_name == "pyproject.toml":
        assert block.text.partition("\n")[2] in SPOOL_PROJECT
    else:
        (folder / "threadwise.toml").write_text(completed(block.text))
        Gateway.from_config("threadwise.toml")


def test_the_blocks_are_found():
    assert ROOT / "README.md" in {block.page for block in PYTHON} & {block.page for block in TOML}


@pytest.mark.parametrize(
    "block",
    [
        Block(ROOT / "README.md", number, "python", text)
        for number, text in enumerate(
            [
                "def test_it(): assert False",
                "async def test_it(): assert False",
                "def unused(): pass",
                "async def agent(turn): return turn.no_such_field",
                "async def agent(turn): return turn.no_such_field\n"
                "from threadwise import Gateway\n"
                "Gateway.from_config('threadwise.toml', agent=agent).run()",
            ]
        )
    ],
    ids=lambda block: block.line,
)
def test_a_broken_block_would_be_noticed(block, folder, in_memory, caplog):
    with pytest.raises(AssertionError):
        run_without_errors(block, folder, caplog)
