import logging
import subprocess
import sys

import pytest

from tests.support.agents import echo
from threadwise import ConfigError, Gateway, MatrixAccount
from threadwise.app import logs
from threadwise.app.cli import main
from threadwise.app.config.file import load_config

AGENT = """
[agent]
kind = "http"
url = "http://127.0.0.1:9000/turn"
"""
MATRIX = """
[matrix]
homeserver = "https://matrix.example.org"
user_id = "@bot:example.org"
access_token = "${MATRIX_TOKEN}"
allow = ["*:example.org"]
"""


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8", **environment):
        (tmp_path / "bot.toml").write_bytes(text.encode(encoding))
        return load_config(
            tmp_path / "bot.toml", environment={"MATRIX_TOKEN": "s3cret", **environment}
        )

    return load


@pytest.fixture
def faults(load):
    def faults(text, **environment):
        with pytest.raises(ConfigError) as caught:
            load(text, **environment)
        return dict(caught.value.faults)

    return faults


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_file_saved_on_windows_is_fine(load, tmp_path, encoding):
    config = load((AGENT + MATRIX).replace("\n", "\r\n"), encoding)
    assert config.accounts[0].access_token == "s3cret"
    assert config.store.directory == tmp_path / "bot-state"
    assert "s3cret" not in repr(config)


def test_the_environment_overrides_keys_of_every_type(load):
    config = load(
        AGENT + MATRIX,
        THREADWISE_MATRIX__AUTO_THREAD="False",
        THREADWISE_MATRIX__ALLOW="@a:hs, @b:hs",
        THREADWISE_MATRIX__ACCESS_TOKEN="12345",
        THREADWISE_LIMITS__CONCURRENT_TURNS="3",
    )
    account = config.accounts[0]
    assert (account.auto_thread, account.allow, account.access_token) == (
        False,
        ("@a:hs", "@b:hs"),
        "12345",
    )
    assert config.limits.concurrent_turns == 3


def test_several_accounts_need_different_names(load, faults):
    table = MATRIX.replace("[matrix]", "[[matrix]]")
    config = load(AGENT + table + table + 'name = "work"', THREADWISE_WORK__BUSY_NOTICE="true")
    assert [(a.name, a.busy_notice) for a in config.accounts] == [("matrix", False), ("work", True)]
    assert "taken" in faults(AGENT + table + table)["matrix[2].name"]


def test_every_fault_is_reported_at_once(faults):
    assert faults("""
        [agent]
        kind = "openai"
        base_url = "localhost:8080"
        [limit]
        [matrix]
        homeserver = "https://me:hunter2@example.org"
        user_id = "bot"
        password = "${NOT_SET}"
        allow = ["ann"]
        auto_threads = true
        require_mention = "no"
        channel_sessions = "each"
        ambient_channels = "!a:hs"
        max_message_length = 5
    """) == {
        "limit": "unknown table; did you mean 'limits'?",
        "agent.model": "is required",
        "agent.base_url": "must be a URL that starts with http:// or https:// and a host",
        "matrix.homeserver": "must not hold a user or password; those have keys of their own",
        "matrix.user_id": 'must be a whole user id, such as "@bot:example.org"',
        "matrix.password": "the environment variable NOT_SET is not set",
        "matrix.allow": '\'ann\' is not "@user:example.org", "*:example.org" or "*"',
        "matrix.auto_threads": "unknown key; did you mean 'auto_thread'?",
        "matrix.require_mention": "must be true or false, not text",
        "matrix.channel_sessions": "must be one of 'per_user', 'shared'",
        "matrix.ambient_channels": 'must be a list of texts, such as ["a", "b"]',
        "matrix.max_message_length": "must be at least 64, not 5",
    }


@pytest.mark.parametrize(
    "line",
    [
        'password =\u00a0"hunter2"',
        "password = \u201chunter2\u201d",
        "password = ${hunter2}",
        'ca_file = "C:\\Users\\hunter2.pem"',
        "```",
    ],
)
def test_a_slip_in_the_syntax_is_located_without_showing_the_line(faults, line):
    (problem,) = faults(f"{AGENT}{MATRIX}{line}\n").values()
    assert problem.startswith("is not valid TOML: ")
    assert ("line 11, column" in problem, "hunter2" in problem) == (True, False)


@pytest.mark.parametrize(("encoding", "line"), [("utf-16", 1), ("cp1252", 11)])
def test_another_encoding_is_refused_by_name(load, encoding, line):
    with pytest.raises(ConfigError, match=f"line {line} is not UTF-8; save the file in that"):
        load(f"{AGENT}{MATRIX}# café\n", encoding)


def test_a_misspelt_variable_is_named_beside_the_key_that_it_left_unset(faults):
    table = MATRIX.replace("access_token", "# access_token")
    assert faults(AGENT + table, THREADWISE_MATRX__PASSWORD="hunter2") == {
        "matrix.access_token": "is required, unless password is set",
        "THREADWISE_MATRX__PASSWORD": "sets nothing; rename it to THREADWISE_MATRIX__PASSWORD",
    }


def test_nobody_is_allowed_by_default(faults):
    without_allow = MATRIX.replace('allow = ["*:example.org"]', "")
    assert faults(AGENT + without_allow) == {"matrix.allow": "is required"}


def test_a_python_agent_is_found_beside_the_file(load, faults, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (tmp_path / "beside.py").write_text("async def agent(turn): ...")
    table = '[agent]\nkind = "python"\ntarget = "beside:agent"\n'
    assert load(table + MATRIX).agent.__module__ == "beside"
    assert (
        "no attribute 'nope'" in faults(table.replace(":agent", ":nope") + MATRIX)["agent.target"]
    )


def test_an_agent_given_in_python_needs_no_table(tmp_path, monkeypatch):
    monkeypatch.setenv("MATRIX_TOKEN", "s3cret")
    (tmp_path / "bot.toml").write_text(MATRIX)
    assert isinstance(Gateway.from_config(tmp_path / "bot.toml", agent=echo), Gateway)


def test_settings_built_in_python_meet_the_same_checks():
    with pytest.raises(ConfigError, match="access_token: is required"):
        MatrixAccount(homeserver="https://hs", user_id="@bot:hs", allow=["*"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "cannot be read"),
        ("password = hunter2", "line 1"),
        (MATRIX + "password = ['hunter2']", "matrix.password"),
    ],
)
def test_a_wrong_file_exits_2_without_a_traceback_or_a_secret(tmp_path, capsys, text, message):
    if text:
        (tmp_path / "bot.toml").write_text(text)
    assert main(["run", "--config", str(tmp_path / "bot.toml")]) == 2
    errors = capsys.readouterr().err
    assert message in errors
    assert "hunter2" not in errors


@pytest.mark.parametrize("as_json", [False, True])
def test_a_log_line_stays_one_line_and_keeps_secrets(as_json):
    event = logs.Event("ignore", {"sender": "a\nINFO forged \x1b[2J", "error": "bad token s3cret"})
    line = logs._Formatter(as_json, ["s3cret"]).format(
        logging.makeLogRecord({"msg": event, "levelname": "INFO"})
    )
    assert line.isprintable()
    assert "bad token [secret]" in line


def test_the_domain_loads_no_adapter_and_no_event_loop():
    code = "import sys, threadwise.domain.matrix.rules; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"asyncio", "aiohttp", "cattrs", "threadwise.adapters", "threadwise.app"}


def test_an_override_for_one_account_does_not_reach_another(load):
    table = MATRIX.replace("[matrix]", "[[matrix]]")
    config = load(AGENT + table + table + 'name = "work"', THREADWISE_MATRIX__ACCESS_TOKEN="mine")
    assert [account.access_token for account in config.accounts] == ["mine", "s3cret"]


def test_serving_loads_nothing_that_only_the_commands_need(tmp_path):
    (tmp_path / "bot.toml").write_text(
        '[agent]\nkind = "http"\nurl = "http://127.0.0.1:1"\n'
        '[mattermost]\nurl = "http://127.0.0.1:1"\ntoken = "t"\nallow = ["ann"]\n'
    )
    code = "import sys, threadwise; threadwise.Gateway.from_config('bot.toml'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True, cwd=tmp_path).split()
    assert "threadwise.adapters.mattermost.account" in loaded
    unwanted = ("platform", "questions", "explain", "interview", "reader", "records", "matrix")
    assert sorted(m for m in loaded if m.startswith("threadwise.") and m.endswith(unwanted)) == [
        "threadwise.adapters.store.questions",
        "threadwise.domain.routing.questions",
    ]


OPS = AGENT.replace("[agent]", "[agents.ops]")


def test_several_agents_and_their_routes(load):
    text = OPS + '[[route]]\nagent = "ops"\naccount = "matrix"\n' + MATRIX
    config = load(text, THREADWISE_AGENTS_OPS__TOKEN="t0ken")
    assert (config.agent, config.agents["ops"].token) == (None, "t0ken")
    assert (config.routes[0].agent, config.ignored_variables) == ("ops", {})


@pytest.mark.parametrize(
    ("text", "key", "problem"),
    [
        (OPS, "agent", "is missing; add it, or a last [[route]]"),
        (AGENT + '[[route]]\nagent = "ops"', "route[1].agent", "no agent is named 'ops'"),
        (AGENT + '[route]\nagent = "ops"', "route", "each written [[route]]"),
        (AGENT + '[[route]]\nagent = "default"\nsenders = []', "route[1].senders", "is empty"),
        (AGENT + '[[route]]\nagent = "default"\nchannel = "x"', "route[1].channel", "'channels'"),
        (AGENT + '[agents]\nkind = "http"', "agents", "written [agents.NAME]"),
        (AGENT + '[agents.ops]\nkind = "http"', "agents.ops.url", "is required"),
        (AGENT + OPS.replace("ops", "default"), "agents.default", "is the name of [agent]"),
    ],
)
def test_faults_of_agents_and_routes(faults, text, key, problem):
    assert problem in faults(text + MATRIX)[key]
