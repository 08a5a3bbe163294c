"""What programs read and write: `--json`, HTTP bodies, metrics, an agent's protocol, import paths.

UPDATE_PUBLIC_SURFACE=1 adds what is new to the snapshot. It never drops or changes a line.
"""

import json
import os
from argparse import ArgumentParser
from importlib import import_module
from pathlib import Path

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from tests.operating.site import Site
from tests.wire.samples import FILE, Samples
from threadwise import File, HandOver, HttpAgent, Later, Notice, Question, React, State, Turn
from threadwise.app.cli import COMMANDS
from threadwise.domain.turn import Conversation, Message

RELEASED = Path(__file__).with_name("released_a0df553.txt")
"""What `Samples.as_released` saw of that release."""
SNAPSHOT = Path(__file__).with_name("since_the_release.txt")

QUESTION = {"text": "Go?", "options": ["a"], "who": ["bo"], "expires_seconds": 60, "data": {"n": 1}}
LINES = [
    ({"type": "text", "text": "hi"}, "hi"),
    ({"type": "notice", "text": "hi"}, Notice("hi")),
    ({"type": "file", **FILE, "resend": True}, File("a.txt", b"a", "text/plain", resend=True)),
    ({"type": "reaction", "emoji": "👀"}, React("👀")),
    ({"type": "state", "value": [1]}, State([1])),
    ({"type": "later", "seconds": 60, "note": "look"}, Later(60, "look")),
    ({"type": "hand_over", "note": "hard"}, HandOver("hard")),
    ({"type": "question", **QUESTION}, Question(**QUESTION)),
]


def read(path):
    return dict(line.rsplit(": ", 1) for line in path.read_text().splitlines())


def spelt(samples):
    return {place: " | ".join(sorted(kinds)) for place, kinds in sorted(samples.kinds.items())}


def breaches(promised, seen):
    return [
        f"{place}: was {kinds}, is {seen.get(place, 'lost')}"
        for place, kinds in promised.items()
        if seen.get(place) != kinds
    ]


def speaks_json(command):
    import_module(f"threadwise.app.cli.{command.replace('-', '_')}").add_arguments(
        parser := ArgumentParser()
    )
    return "--json" in parser._option_string_actions


async def test_nothing_is_lost_or_changes_its_type(tmp_path, cast, office):
    samples, released = Samples(Site(tmp_path), cast, office), read(RELEASED)
    await samples.as_released()
    assert breaches(released, spelt(samples)) == []

    await samples.since_the_release()
    seen = spelt(samples)
    assert breaches(read(SNAPSHOT), seen) == []
    unsampled = [c for c in COMMANDS if speaks_json(c) and f"{c} --json $" not in seen]
    assert unsampled == ["migrate"], "run each of these in Samples.since_the_release"

    new = {place: kinds for place, kinds in seen.items() if released.get(place) != kinds}
    if os.environ.get("UPDATE_PUBLIC_SURFACE"):
        SNAPSHOT.write_text("".join(f"{place}: {kinds}\n" for place, kinds in new.items()))
    assert new == read(SNAPSHOT), "if this is meant, run with UPDATE_PUBLIC_SURFACE=1"


@pytest.mark.slow
async def test_the_report_of_migrate_keeps_its_fields(tmp_path, cast, office, url):
    samples = Samples(site := Site(tmp_path), cast, office)
    async with site.serving(mattermost=cast.table()):
        site.configure(mattermost=cast.table(), store={"url": url})
    await samples.run("migrate")
    promised = {"migrate --json $.rows": "number", "migrate --json $.directory": "string"}
    assert breaches(promised, spelt(samples)) == []


async def test_each_line_of_an_http_agent_keeps_its_meaning():
    async def answer(_):
        return web.Response(text="\n".join(json.dumps(line) for line, _ in LINES))

    turn = Turn(
        id="t",
        attempt=1,
        session="s",
        platform="matrix",
        account="matrix",
        conversation=Conversation(id="c", title="", kind="direct"),
        message=Message(id="m", sender="ann", sender_name="Ann", text="hi"),
    )
    (application := web.Application()).router.add_post("/", answer)
    async with Server(application) as server, HttpAgent(url=str(server.make_url("/"))) as agent:
        assert [output async for output in agent(turn)] == [output for _, output in LINES]
