"""A `threadwise run` process whose agent or file server is away, or that a message kills."""

import asyncio
import io
import json
import sys
import time
from urllib.parse import urlsplit

import aiohttp
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.faults.endpoint import Endpoint
from tests.faults.platforms import Matrix
from tests.matrix.people import bodies
from tests.mattermost.people import messages
from tests.support.proxy import Proxy
from tests.support.running import process, write_config
from tests.support.waiting import eventually
from threadwise import File
from threadwise.domain.conversation.commands import DELAYED, FAILED
from threadwise.testing.servers.process import free_port

slow = pytest.mark.slow

TOKEN = "a-token-for-the-metrics"
READS_FILES = """
async def agent(turn):
    return f"read {[file.data for file in turn.message.files]}"
"""
KILLS = """
import asyncio, os, signal

async def agent(turn):
    with open("runs", "a") as runs:
        print(turn.message.text, file=runs)
    while not os.path.exists("go"):
        await asyncio.sleep(0.05)
    if turn.message.text == "poison":
        await asyncio.sleep(0.3)
        os.kill(os.getpid(), signal.SIGKILL)
    await asyncio.sleep(0.6)
    return f"re: {turn.message.text}"
"""


async def echo(turn):
    yield f"re: {turn['message']['text']}"


async def status(directory):
    command = (sys.executable, "-m", "threadwise", "status", "--json")
    child = await asyncio.create_subprocess_exec(
        *command, cwd=directory, stdout=asyncio.subprocess.PIPE
    )
    (account,) = json.loads((await child.communicate())[0])["accounts"]
    return account["delayed_turns"], account["agent_problem"] or ""


async def metrics(port):
    url, headers = f"http://127.0.0.1:{port}/metrics", {"Authorization": f"Bearer {TOKEN}"}
    async with aiohttp.request("GET", url, headers=headers) as response:
        families = text_string_to_metric_families(await response.text())
    values = {sample.name: sample.value for family in families for sample in family.samples}
    return values["threadwise_delayed_turns"], values["threadwise_agent_away"]


async def by_thread(cast, channel, roots):
    posts = await cast.bot.posts(channel)
    return [messages(post for post in posts if post["root_id"] == root) for root in roots]


@pytest.mark.parametrize("seconds", [0, pytest.param(60, marks=slow)])
async def test_an_agent_that_refuses_connections_costs_no_answer(cast, tmp_path, seconds):
    channel, port = await cast.channel(), free_port()
    async with Endpoint(echo) as agent:
        http = {"token": TOKEN, "port": port}
        write_config(tmp_path, "", agent=agent.table, mattermost=cast.table(), http=http)
        async with process(tmp_path):
            async with agent.down():
                roots = [await cast.ann.say(channel, f"{cast.at} {n}") for n in range(6)]
                await asyncio.gather(cast.bot.has_posted(channel, 6), asyncio.sleep(seconds))
                assert await by_thread(cast, channel, roots) == [[DELAYED]] * 6
                delayed, problem = await status(tmp_path)
                assert (delayed, await metrics(port)) == (6, (6, 1))
                assert problem.startswith("the agent is away")
            returned = time.monotonic()
            await cast.bot.has_posted(channel, 12)
            waited = time.monotonic() - returned
            assert (await status(tmp_path), await metrics(port)) == ((0, ""), (0, 0))
    print(f"\nAll six answers came within {waited:.1f} s of the agent's return")
    assert await by_thread(cast, channel, roots) == [[DELAYED, f"re: {n}"] for n in range(6)]
    assert waited < 15


async def test_a_turn_waits_for_its_file_and_others_pass_it(cast, tmp_path):
    channel = await cast.channel()
    async with Proxy(urlsplit(cast.url).port) as proxy:
        write_config(
            tmp_path, READS_FILES, mattermost=cast.table(url=f"http://127.0.0.1:{proxy.port}")
        )
        async with process(tmp_path):
            proxy.unavailable_for = b"GET /api/v4/files/"
            await cast.ann.say(channel, f"{cast.at} look", files=[File("a.txt", b"data")])
            await eventually(lambda: proxy.turned_away)
            await cast.ann.say(channel, f"{cast.at} no file")
            assert set(messages(await cast.bot.has_posted(channel, 2))) == {"read []", DELAYED}
            proxy.unavailable_for = None
            assert messages(await cast.bot.has_posted(channel, 3))[2:] == ["read [b'data']"]


@slow
async def test_synapses_media_may_answer_503_for_ten_seconds(stack, tmp_path):
    matrix = Matrix()
    write_config(tmp_path, READS_FILES, matrix=await matrix.start(stack, tmp_path))
    ann = matrix.cast.ann
    async with process(tmp_path):
        room = await ann.room_with_bot()
        upload, _ = await ann.client.upload(io.BytesIO(b"data"), filesize=4)
        matrix.proxy.unavailable_for = b"/media/download/"
        await ann.say(room, "a.txt", msgtype="m.file", url=upload.content_uri)
        await asyncio.sleep(10)
        assert bodies(await ann.from_bot(room)) == [DELAYED]
        matrix.proxy.unavailable_for, returned = None, time.monotonic()
        assert bodies(await ann.answers(room, 2)) == [DELAYED, "read [b'data']"]
    waited = time.monotonic() - returned
    print(f"\nAfter {matrix.proxy.turned_away} 503s, answered {waited:.1f} s after their end")


@pytest.mark.parametrize(
    ("store", "position"),
    [
        ("sqlite", 4),
        pytest.param("sqlite", 0, marks=slow),
        pytest.param("postgres", 0, marks=slow),
        pytest.param("postgres", 2, marks=slow),
    ],
    indirect=["store"],
)
async def test_a_message_that_kills_the_process_fails_alone(cast, tmp_path, store, position):
    said = ["one", "two", "three", "four"]
    said.insert(position, "poison")
    channel, runs = await cast.channel(), tmp_path / "runs"
    runs.touch()
    write_config(tmp_path, KILLS, mattermost=cast.table(), store=store)
    async with process(tmp_path) as child:
        roots = [await cast.ann.say(channel, f"{cast.at} {text}") for text in said]
        await eventually(lambda: len(runs.read_text().split()) == len(said))
        (tmp_path / "go").touch()
        await child.wait()
    began = time.monotonic()
    for _ in range(2):
        async with process(tmp_path, ready=False) as child:
            await child.wait()
    async with process(tmp_path):
        await cast.bot.has_posted(channel, len(said))
    print(f"\nAll had ended {time.monotonic() - began:.0f} s after the first crash")
    assert await by_thread(cast, channel, roots) == [
        [FAILED if text == "poison" else f"re: {text}"] for text in said
    ]
    assert runs.read_text().split().count("poison") == 3
