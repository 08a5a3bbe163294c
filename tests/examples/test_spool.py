import json
import os
import subprocess
import sys
from importlib.util import find_spec

import pytest

from tests.examples.running import EXAMPLES
from tests.support.running import process, serving, write_config
from tests.support.waiting import eventually
from threadwise import File
from threadwise.testing.contracts import ConversationContract, TransportContract

AGENT = """
async def agent(turn):
    return f"{turn.platform} {len(turn.history)} {turn.message.text}"
"""


@pytest.fixture
def peer(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(EXAMPLES / "spool")
    from threadwise_spool.testing import SpoolPeer

    return SpoolPeer(tmp_path)


class TestSpool(TransportContract, ConversationContract):
    pass


async def answers(peer, count):
    async def enough():
        return len(found := await peer.answers()) >= count and found

    return await eventually(enough)


async def test_bad_lines_are_skipped_and_half_a_line_waits(peer, tmp_path):
    async def agent(turn):
        return turn.message.text

    line = json.dumps({"id": "2", "sender": "ann", "text": "two", "thread": "1"}).encode() + b"\n"
    first = b'{"id": "1", "sender": "ann", "text": "one", "mention": true}\n'
    async with serving(agent, peer.account, store=tmp_path / "state"):
        with (tmp_path / "inbox.jsonl").open("ab", buffering=0) as inbox:
            inbox.write(b'\xff\n\n[]\n{"id": 1, "sender": "ann", "text": ""}\n' + first + line[:9])
            await answers(peer, 1)
            inbox.write(line[9:])
        assert await answers(peer, 2) == [("1", "one"), ("1", "two")]


async def test_a_file_is_refused_and_the_text_still_arrives(peer, tmp_path):
    async def agent(turn):
        yield "here"
        yield File("plan.txt", b"plan")

    async with serving(agent, peer.account, store=tmp_path / "state"):
        await peer.say("the plan, please")
        (_, text), (_, notice) = await answers(peer, 2)
    assert text == "here"
    assert "plan.txt" in notice


async def test_once_installed_it_is_a_table_of_the_configuration(peer, tmp_path, monkeypatch):
    offline = ["--no-build-isolation", "--no-index"] if find_spec("hatchling") else []
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", *offline]
    subprocess.check_call([*install, "--target", tmp_path / "site", EXAMPLES / "spool"])
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"), prepend=os.pathsep)

    write_config(tmp_path, AGENT, spool={"directry": ".", "allow": ["ann"], "poll_seconds": 0})
    async with process(tmp_path, ready=False) as child:
        assert await child.wait() == 2
    faults = (tmp_path / "log").read_text()
    assert "spool.directry: unknown key; did you mean 'directory'?" in faults
    assert "spool.poll_seconds: must be more than 0" in faults

    write_config(tmp_path, AGENT, spool={"directory": ".", "allow": ["ann"]})
    async with process(tmp_path):
        root = await peer.say("one")
        await peer.say("two", root)
        assert await answers(peer, 2) == [(root, "spool 0 one"), (root, "spool 2 two")]
