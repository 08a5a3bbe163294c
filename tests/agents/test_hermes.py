"""The released hermes-agent on Synapse, with a scripted model. HERMES_TEST_VENV spares the install."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from tests.agents.test_acp_killed import has_said
from tests.matrix.conftest import cast, synapse  # noqa: F401
from tests.matrix.people import bodies
from tests.support.running import process, write_config
from tests.support.waiting import eventually
from threadwise import AcpAgent
from threadwise.adapters.agents.acp.turns import LAPSED

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

RELEASE = "hermes-agent[acp]==0.19.0"
CONFIG = """
model: {{provider: custom, default: scripted, base_url: "{url}", api_key: unused, context_length: 128000}}
approvals: {{mode: manual}}
security: {{tirith_enabled: false, allow_lazy_installs: false}}
model_catalog: {{enabled: false}}
auxiliary: {{title_generation: {{enabled: false}}}}
"""


@pytest.fixture(scope="module")
def hermes(tmp_path_factory):
    """It pins an older SDK than ours, so it needs an environment of its own."""
    if not (venv := os.environ.get("HERMES_TEST_VENV")):
        if sys.version_info >= (3, 14):
            pytest.skip("hermes-agent does not install on this Python")
        venv = tmp_path_factory.mktemp("hermes")
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        subprocess.run([venv / "bin/pip", "install", "-q", "--no-compile", RELEASE], check=True)
    return str(Path(venv, "bin/hermes"))


async def model(request):
    """`recall X` lists every X so far, message by message. `remove PATH` calls the terminal."""
    messages = (await request.json())["messages"]
    said = [str(each["content"]) for each in messages if each["role"] == "user"]
    verb, word = said[-1].split()[-2:]
    if messages[-1]["role"] == "tool":
        delta = {"content": f"{Path(word).name} is {'kept' if Path(word).exists() else 'gone'}"}
    elif verb == "remove":
        call = {"name": "terminal", "arguments": json.dumps({"command": f"rm -rf {word}"})}
        delta = {"tool_calls": [{"index": 0, "id": "call", "type": "function", "function": call}]}
    else:
        heard = ("+".join(re.findall(r"recall (\w+)", text)) for text in said)
        delta = {"content": f"heard {', '.join(filter(None, heard))}."}
    ending = "stop" if "content" in delta else "tool_calls"
    choices = [{"delta": {"role": "assistant", **delta}}, {"delta": {}, "finish_reason": ending}]
    chunks = [json.dumps({"id": "1", "choices": [{"index": 0, **each}]}) for each in choices]
    stream = "".join(f"data: {chunk}\n\n" for chunk in [*chunks, "[DONE]"])
    return web.Response(text=stream, content_type="text/event-stream")


@pytest.fixture
async def site(hermes, cast, tmp_path):
    application = web.Application(client_max_size=2**24)
    application.router.add_post("/v1/chat/completions", model)
    async with TestServer(application, host="127.0.0.1") as server:
        home, url = tmp_path / "home", str(server.make_url(""))
        home.mkdir()
        (home / "config.yaml").write_text(CONFIG.format(url=f"{url}/v1"))
        # As its proxy, the model's server turns away whatever Hermes would ask of other hosts.
        env = {"HTTP_PROXY": url, "HTTPS_PROXY": url, "NO_PROXY": "127.0.0.1"}
        env |= {"HERMES_HOME": str(home), "HOME": str(home)}
        agent = {"kind": "acp", "argv": [hermes, "acp"], "approvers": [cast.bo.id]}
        matrix = cast.table(rate_limit_per_second=0)
        write_config(tmp_path, "", agent=agent, matrix=matrix, **{"agent.env": env})
        finding = await AcpAgent(argv=agent["argv"], cwd=home, env=env).check()
        assert "hermes-agent 0.19.0 speaks ACP 1" in finding.detail
        yield tmp_path


async def test_sessions_restarts_and_approvals(site, cast):
    ann, bo = cast.ann, cast.bo
    folders = [site / name for name in ("spared", "doomed", "stopped", "forgotten")]
    for folder in folders:
        folder.mkdir()

    async def asks_to_remove(folder):
        async def is_asked():
            posts = bodies(await ann.from_bot(room))
            return any("Approval needed" in post and str(folder) in post for post in posts)

        root = await ann.say(room, f"remove {folder}", mention=True)
        await eventually(is_asked, seconds=120)
        assert folder.exists()
        return root

    async with process(site):
        room = await ann.room_with_bot(bo)
        fruit = await ann.say(room, "recall apple", mention=True)
        await has_said(ann, room, "heard apple.")
        await ann.say(room, "recall oak", mention=True)
        await has_said(ann, room, "heard oak.")

        await bo.say(room, "no", thread=await asks_to_remove(folders[0]))
        await has_said(ann, room, "spared is kept")
        await bo.say(room, "yes", thread=await asks_to_remove(folders[1]))
        await has_said(ann, room, "doomed is gone")
        stopped = await asks_to_remove(folders[2])
        await ann.say(room, "!stop", thread=stopped, mention=True)
        await ann.say(room, "recall elm", thread=stopped, mention=True)
        await has_said(ann, room, "heard elm.")
        await asks_to_remove(folders[3])

    async with process(site):  # after kill -9
        await has_said(ann, room, LAPSED)
        await ann.say(room, "recall pear", thread=fruit, mention=True)
        await has_said(ann, room, "heard apple, pear.")

    for database in (site / "home").glob("state.db*"):
        database.unlink()
    async with process(site):  # Hermes has lost its sessions, so one message retells the others
        await ann.say(room, "recall plum", thread=fruit, mention=True)
        await has_said(ann, room, "heard apple+pear+plum.")

    assert sum("heard apple." in post for post in bodies(await ann.from_bot(room))) == 1
    assert [folder.exists() for folder in folders] == [True, False, True, True]
