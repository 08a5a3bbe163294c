"""Servers that share no code with our client, each in an environment of its own."""

import subprocess
import venv
from contextlib import asynccontextmanager

import pytest

from tests.agents.kinds.a2a import Program
from tests.agents.support import Bot
from threadwise import HttpAgent

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


def environment(directory, requirement):
    venv.create(directory, with_pip=True)
    python = directory / "bin/python"
    subprocess.check_call([python, "-m", "pip", "--quiet", "install", requirement, "uvicorn"])
    return python


@pytest.fixture(scope="module")
def old_sdk(tmp_path_factory):
    return environment(tmp_path_factory.mktemp("sdk"), "a2a-sdk[http-server]==0.3.26")


@asynccontextmanager
async def conversation(python, module, *arguments):
    """It starts with what holds for both: a session, and its history once the server has lost it."""
    program = Program(f"tests.agents.programs.{module}", *arguments)
    program._argv[0] = python
    try:
        await program.start()
        assert (await program.agent().check()).status == "ok"
        assert "a2a" in (await HttpAgent(url=program.url).check()).fix
        async with Bot(program.agent) as bot:
            thread = bot.thread()
            assert await thread.say("My cat is Tom, count") == "turn 1"
            await bot.restart()
            assert await thread.say("count") == "turn 2"
            assert "Tom" not in await thread.say("echo")
            await program.kill()
            await program.start()
            assert "Tom" in await thread.say("echo")
            yield bot.thread()
    finally:
        await program.kill()


@pytest.mark.parametrize("manner", ["streams", "is polled"])
async def test_release_0_3_of_the_sdk(old_sdk, manner):
    async with conversation(old_sdk, "a2a_0_3", manner) as thread:
        assert "Deploy?" in await thread.say("deploy")
        assert await thread.say("yes", mention=False) == "deployed"
        thread.post("hang")
        await thread.shows("working")
        await thread.say("!stop")
        assert await thread.say("cancellations") == "1"


async def test_pydantic_ai(tmp_path):
    python = environment(tmp_path, "fasta2a[pydantic-ai]==2.1.1")
    async with conversation(python, "a2a_pydantic_ai") as thread:
        assert await thread.say("count") == "turn 1"
