"""The commands for another package's platform, each in a process of its own."""

import json
import os
import subprocess
import sys
import tomllib

import pytest

from tests.examples.running import EXAMPLES
from tests.support.running import write_config

PROJECT = tomllib.loads((EXAMPLES / "spool/pyproject.toml").read_text())["project"]
AS_SHIPPED = PROJECT["entry-points"]["threadwise.platforms"]["spool"]
AGENT = "async def agent(turn): return 'hello'"
INBOX = """\
{"id": "1", "sender": "ann", "text": "one", "mention": true}
not a message
{"id": "2", "sender": "ann", "text": "two", "thread": "1"}
{"id": "3", "sender": "eve", "text": "three", "mention": true}
"""


@pytest.fixture
def threadwise(tmp_path):
    (installed := tmp_path / "site/threadwise_spool-0.dist-info").mkdir(parents=True)
    (installed / "METADATA").write_text("Name: threadwise-spool\nVersion: 0\n")
    path = [installed.parent, EXAMPLES / "spool", *sys.path]

    def run(*arguments, target=AS_SHIPPED):
        (installed / "entry_points.txt").write_text(f"[threadwise.platforms]\nspool = {target}\n")
        return subprocess.run(
            [sys.executable, "-m", "threadwise", *arguments],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, path))},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )

    return run


def findings(result):
    found = json.loads(result.stdout)["findings"]
    return [(each["status"], each["topic"]) for each in found if each["part"] == "spool"]


def test_init_writes_what_check_and_explain_then_use(threadwise, tmp_path):
    done = threadwise("init", "spool", "--directory", "box", "--allow", "ann", "--allow", "bo")
    assert (done.returncode, done.stderr) == (0, "")
    assert "box will be made" in done.stdout
    assert "secret" not in done.stdout
    assert not (tmp_path / "box").exists()
    written = tomllib.loads((tmp_path / "threadwise.toml").read_text())
    assert written["spool"] == {"directory": "box", "allow": ["ann", "bo"]}

    (tmp_path / "box").mkdir()
    (tmp_path / "box/inbox.jsonl").write_text(INBOX)
    assert findings(threadwise("check", "--json")) == [("ok", "directory"), ("warning", "inbox")]

    explained = threadwise("explain", "box/inbox.jsonl", "--config", "threadwise.toml", "--json")
    reasons = [json.loads(line)["reason"] for line in explained.stdout.splitlines()]
    assert reasons == ["mention", "followed_thread", "sender_not_allowed"]


def test_init_writes_nothing_if_the_platform_s_check_finds_a_fault(threadwise, tmp_path):
    (tmp_path / "file").touch()
    done = threadwise("init", "spool", "--directory", "file/box", "--allow", "ann")
    assert done.returncode == 1
    assert "file is not a folder" in done.stdout
    assert not (tmp_path / "threadwise.toml").exists()


def test_an_account_class_alone_is_checked_by_connecting(threadwise, tmp_path):
    target = "threadwise_spool:SpoolAccount"
    refused = threadwise("init", "spool", target=target)
    assert refused.returncode == 2
    assert "must be one of matrix, mattermost, email" in refused.stderr
    write_config(tmp_path, AGENT, spool={"directory": "box", "allow": ["ann"]})
    assert findings(threadwise("check", "--json", target=target)) == [("ok", "login")]


def test_a_broken_package_is_named_and_stops_no_other_platform(threadwise, tmp_path):
    (tmp_path / "one.eml").write_text("From: ann@example.org\n\nHello")
    done = threadwise("explain", "one.eml", "--json", target="no_such_module:PLATFORM")
    assert (done.returncode, json.loads(done.stdout)["verdict"]) == (0, "answer")
    warning = json.loads(done.stderr)
    assert (warning["event"], warning["platform"]) == ("cannot load a platform", "spool")
