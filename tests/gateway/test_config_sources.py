"""Secrets in files, and a configuration that is only variables."""

from pathlib import Path

import pytest
from attrs import field, frozen

from tests.gateway.test_config import AGENT, MATRIX, faults, load  # noqa: F401
from tests.support.settings import keys, tables
from threadwise import ConfigError
from threadwise.app.config.file import load_config, load_operator_config
from threadwise.app.config.tables import TableReader
from threadwise.domain.inputs.settings import Settings

IN_A_FILE = AGENT + MATRIX.replace('access_token = "${MATRIX_TOKEN}"', 'password_file = "secret"')
VARIABLES = {
    "THREADWISE_AGENT__KIND": "http",
    "THREADWISE_AGENT__URL": "http://127.0.0.1:9000/turn",
    "THREADWISE_MATTERMOST__URL": "https://chat.example.org",
    "THREADWISE_MATTERMOST__TOKEN": "first",
    "THREADWISE_MATTERMOST__ALLOW": "ann,bo",
}


@pytest.mark.parametrize(
    ("saved", "secret"),
    [
        (b"a b", "a b"),
        (b" a b \n", " a b "),
        (b"\xef\xbb\xbfgr\xc3\xbcn\r\n", "grün"),
        (b"a\nb\n\n", "a\nb"),
        (b"${HOME}\n", "${HOME}"),
        (b"1234\n", "1234"),
    ],
)
def test_a_secret_is_its_file_without_its_last_line_ends(load, tmp_path, saved, secret):
    (tmp_path / "secret").write_bytes(saved)
    assert load(IN_A_FILE).accounts[0].password == secret


@pytest.mark.parametrize(
    ("saved", "problem"),
    [
        (None, "No such file"),
        (b"\n", "is empty"),
        ("hunter2".encode("utf-16"), "not UTF-8"),
        ("hunter2".encode("utf-16-le"), "NUL"),
        (b"hunter2" * 10_000, "larger than 64 KiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_holds_no_secret_is_a_fault(faults, tmp_path, saved, problem):
    if saved:
        (tmp_path / "hunter2").write_bytes(saved)
    found = faults(IN_A_FILE, THREADWISE_MATRIX__PASSWORD_FILE="hunter2")
    assert problem in found["matrix.password_file"]
    assert "hunter2" not in str(found)


def test_only_a_secret_has_a_file_and_never_beside_its_value(faults, tmp_path):
    (tmp_path / "secret").write_text("a")
    found = faults(IN_A_FILE + 'user_id_file = "secret"', THREADWISE_MATRIX__PASSWORD="b")
    assert "password is given too" in found["matrix.password_file"]
    assert "unknown key" in found["matrix.user_id_file"]


def test_every_secret_of_every_table_is_looked_for(tmp_path):
    for kind in tables().values():
        names = [f"{key}_file" for key, each in keys(kind).items() if not each.repr]
        reader = TableReader(tmp_path, {})
        reader.read(kind, dict.fromkeys(names, "absent"), "it")
        unread = [key for key, problem in reader.faults if "cannot be read" in problem]
        assert unread == [f"it.{name}" for name in names]


def test_a_plug_in_s_own_file_key_keeps_its_meaning(tmp_path):
    @frozen(kw_only=True)
    class Radio(Settings):
        pin: int = field(repr=False)
        key: str = field(default="", repr=False)
        key_file: str = ""

    (tmp_path / "pin").write_text("1234\n")
    read = TableReader(tmp_path, {}).read(Radio, {"pin_file": "pin", "key_file": "k"}, "radio")
    assert read == Radio(pin=1234, key_file="k")


def test_a_program_s_variables_come_from_a_file_too(load, faults, tmp_path):
    text = '[agent]\nkind = "command"\nargv = ["cat"]\nenv_file = "keys"\n' + MATRIX
    (tmp_path / "keys").write_text('A="one"\nB = "two"\n')
    assert load(text).agent.env == {"A": "one", "B": "two"}
    (tmp_path / "keys").write_text("A=hunter2\n")
    assert faults(text) == {"agent.env_file": 'must name a file of lines such as NAME="value"'}


def test_a_command_on_the_state_opens_no_account_s_file(tmp_path):
    (tmp_path / "bot.toml").write_text(IN_A_FILE)
    assert load_operator_config(tmp_path / "bot.toml").accounts[0].name == "matrix"
    with pytest.raises(ConfigError, match="password_file"):
        load_operator_config(tmp_path / "bot.toml", connecting_to="matrix")


@pytest.fixture
def alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda name="threadwise.toml", **more: load_config(
        Path(name), environment=VARIABLES | more
    )


def test_variables_alone_give_several_accounts_agents_and_routes(alone, tmp_path):
    config = alone(
        THREADWISE_NIGHT_DESK__PLATFORM="mattermost",
        THREADWISE_NIGHT_DESK__URL="https://other.example.org",
        THREADWISE_NIGHT_DESK__TOKEN="second",
        THREADWISE_NIGHT_DESK__ALLOW="*",
        THREADWISE_AGENTS_OPS__KIND="command",
        THREADWISE_AGENTS_OPS__ARGV='["cat"]',
        THREADWISE_ROUTE_10__AGENT="default",
        THREADWISE_ROUTE_9__AGENT="ops",
        THREADWISE_ROUTE_9__ACCOUNT="night_desk",
    )
    assert {a.name: a.token for a in config.accounts} == {
        "mattermost": "first",
        "night_desk": "second",
    }
    assert (set(config.agents), config.ignored_variables) == ({"default", "ops"}, {})
    assert [(r.agent, r.account) for r in config.routes] == [
        ("ops", "night_desk"),
        ("default", None),
    ]
    assert config.store.directory == tmp_path / "threadwise-state"


def test_a_fault_in_variables_alone_says_that_there_was_no_file(alone):
    with pytest.raises(ConfigError) as caught:
        alone(THREADWISE_A__PLATFORM="matrx", THREADWISE_B__PLATFORM="mattermost")
    found = dict(caught.value.faults)
    assert "did you mean 'matrix'" in found["THREADWISE_A__PLATFORM"]
    assert found["b.url"] == "is required"
    assert "only the environment" in found["threadwise.toml"]


def test_variables_neither_replace_a_named_file_nor_add_accounts_to_one(alone, tmp_path):
    with pytest.raises(ConfigError, match=r"bot\.toml: cannot be read"):
        alone("bot.toml")
    (tmp_path / "threadwise.toml").write_text(AGENT + MATRIX)
    config = alone(MATRIX_TOKEN="s3cret")
    assert [account.name for account in config.accounts] == ["matrix"]
    assert "THREADWISE_MATTERMOST__URL" in config.ignored_variables
