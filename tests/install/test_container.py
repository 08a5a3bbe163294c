"""The Dockerfile's install and commands, under the compose file's environment, without Docker."""

import asyncio
import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
import yaml
from aiohttp import web

from tests.install.test_demo import CHECKOUT
from tests.mattermost.people import messages, stand_in_cast
from tests.postgres.conftest import postgres, url  # noqa: F401
from tests.setup.commands import web_server
from threadwise.testing.servers.mattermost import MattermostStandIn
from threadwise.testing.servers.process import free_port

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

DOCKERFILE = (CHECKOUT / "Dockerfile").read_text()
SERVICE = yaml.safe_load((CHECKOUT / "compose.yaml").read_text())["services"]["threadwise"]


def instruction(name):
    return re.findall(rf"^{name} (.+)", DOCKERFILE, re.MULTILINE)


def under(root, text):
    return re.sub(r"/(opt|var/lib|run)/", lambda path: f"{root}{path[0]}", text)


def build(root):
    """The first stage, from only what .dockerignore lets through."""
    for name in re.findall(r"^!(.+)", (CHECKOUT / ".dockerignore").read_text(), re.MULTILINE):
        (copy := root / "source" / name).parent.mkdir(parents=True, exist_ok=True)
        (shutil.copytree if (CHECKOUT / name).is_dir() else shutil.copy)(CHECKOUT / name, copy)
    environment = os.environ | dict(each.split("=") for each in instruction("ARG"))
    environment |= {"PYTHONPATH": "", "PATH": f"{Path(sys.executable).parent}:{os.defpath}"}
    command = under(root, instruction("RUN")[0])
    subprocess.run(command, shell=True, check=True, cwd=root / "source", env=environment)


def container_environment(root, given, secrets):
    (root / "run/secrets").mkdir(parents=True)
    for name in SERVICE["secrets"]:
        (root / "run/secrets" / name).write_text(f"{secrets[name]}\n")
    written = dict(each.split("=") for each in instruction("ENV")) | SERVICE["environment"]
    given = given | {"PATH": os.environ["PATH"]}
    return {
        name: re.sub(r"\$\{?(\w+)(:\?.*\})?", lambda named: given[named[1]], under(root, value))
        for name, value in written.items()
    }


async def test_the_container_answers_is_healthy_and_stops(tmp_path, url):
    async def agent(request):
        return web.json_response({"type": "text", "text": "from the container"})

    async def start(*command):
        return await asyncio.create_subprocess_exec(
            *command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE
        )

    async def exit_code(*command):
        child = await start(*command)
        print((await child.communicate())[0].decode())
        return child.returncode

    build(tmp_path)
    entrypoint = json.loads(*instruction("ENTRYPOINT"))
    entrypoint = entrypoint if shutil.which("tini") else entrypoint[2:]
    health_check = json.loads(instruction("HEALTHCHECK")[0].partition(" CMD ")[2])
    async with (
        MattermostStandIn() as server,
        stand_in_cast(server) as cast,
        web_server(agent) as at,
    ):
        table = cast.table()
        given = {"AGENT_URL": at, "MATTERMOST_URL": table["url"], "MATTERMOST_ALLOW": "ann,bo"}
        secrets = {"mattermost_token": table["token"], "store_url": url, "http_token": "t" * 24}
        environment = container_environment(tmp_path, given, secrets)
        environment |= {
            "THREADWISE_HTTP__HOST": "127.0.0.1",
            "THREADWISE_HTTP__PORT": str(free_port()),
        }
        assert await exit_code(*health_check) == 1
        gateway = await start(*entrypoint, *SERVICE["command"])
        try:
            assert await gateway.stdout.readline() == b"threadwise ready\n"
            chat = await cast.ann.direct_chat_with(cast.bot)
            post = await cast.ann.say(chat, "hello")
            await cast.bot.has_posted(chat, 1)
            assert await exit_code(*health_check) == 0
            send = ["send", "--thread", post, "--wait", "30", "news"]
            for command in (["check"], ["why", post], ["replay"], ["retry"], send):
                assert await exit_code(*entrypoint, *command) == 0, command
            assert messages(await cast.bot.posts(chat)) == ["from the container", "news"]
        finally:
            with suppress(ProcessLookupError):
                gateway.terminate()
            code = await gateway.wait()
    assert code == 0
