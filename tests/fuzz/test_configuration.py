"""A configuration loads, or is a `ConfigError` that repeats no secret. Nothing here connects."""

import json

import pytest
from attrs import fields
from hypothesis import given
from hypothesis import strategies as st

from tests.fuzz.strategies import LONG_NUMBER, soup
from threadwise import (
    ConfigError,
    EmailAccount,
    Limits,
    MatrixAccount,
    MattermostAccount,
    OpenAIAgent,
)
from threadwise.adapters.store.settings import StoreSettings
from threadwise.app.config.file import load_config

SECRET = "hunter2"
# fmt: off
TABLES = {
    "agent": (OpenAIAgent, {"kind": "openai", "base_url": "http://a.invalid", "model": "m", "api_key": SECRET}),
    "matrix": (MatrixAccount, {"homeserver": "https://a.invalid", "user_id": "@b:a.invalid", "password": SECRET, "allow": ["*"]}),
    "mattermost": (MattermostAccount, {"url": "https://a.invalid", "token": SECRET, "allow": ["*"]}),
    "email": (EmailAccount, {
        "address": "b@a.invalid", "imap_url": "imaps://a.invalid", "smtp_url": "smtps://a.invalid",
        "password": SECRET, "allow": ["*"], "sender_authentication": "off",
    }),
    "store": (StoreSettings, {}),
    "limits": (Limits, {}),
}
texts = soup(
    "https://", "postgresql://", "[", "]", ":", "@", "/", "%", "~", "~nobody-here", "*", "a.invalid", "${A}", "${UNSET}",
    "x" * 300, LONG_NUMBER, "-1", "true", "[" * 2_000,
    max_size=4,
)
literals = st.sampled_from([
    "true", "0", "-1", "1.5", "nan", "inf", "-inf", "1e999", "9" * 400, "-" + "9" * 400, LONG_NUMBER, "0x" + LONG_NUMBER,
    "2024-01-01", "10:00:00", "[]", "[1]", "[[]]", "{}", "{a = 1}", "[" * 400 + "]" * 400,
])
documents = soup(
    b"\n", b"[", b"]", b"[matrix]\n", b"[[email]]\n", b"[agent]\n", b"matrix", b"store", b"name", b"kind", b".", b" = ",
    b'"', b"{", b"}", b"1", b"[]", b"\xff\xfe", b"\xef\xbb\xbf", b"a." * 2_000,
)
# fmt: on
quoted = texts.map(json.dumps)
keys = st.sampled_from(
    [(name, field.name) for name, (kind, _) in TABLES.items() for field in fields(kind)]
)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz") / "threadwise.toml"


def faults_of(path, data, environment):
    path.write_bytes(data)
    try:
        load_config(path, environment={"A": "a"} | environment)
    except ConfigError as error:
        return str(error)
    return ""


def document(changes):
    lines = []
    for name, (_, table) in TABLES.items():
        values = {key: json.dumps(value) for key, value in table.items()}
        values |= {key: value for (where, key), value in changes.items() if where == name}
        lines += [f"[{name}]", *(f"{key} = {value}" for key, value in values.items())]
    return "\n".join(lines).encode()


def test_the_undamaged_document_loads(path):
    assert faults_of(path, document({}), {}) == ""


@given(st.dictionaries(keys, literals | quoted | quoted.map("[{}]".format), min_size=1, max_size=4))
def test_any_value_for_any_key(path, changes):
    assert SECRET not in faults_of(path, document(changes), {})


@given(st.dictionaries(keys, literals | texts, min_size=1, max_size=4))
def test_any_value_from_the_environment(path, changes):
    environment = {
        f"THREADWISE_{name}__{key}".upper(): value for (name, key), value in changes.items()
    }
    assert SECRET not in faults_of(path, document({}), environment)


@given(documents)
def test_any_other_file_is_refused(path, data):
    assert faults_of(path, data, {})
