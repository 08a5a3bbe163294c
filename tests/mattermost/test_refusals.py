"""The server reports some errors of its database as refusals. Against the stand-in only."""

import asyncio

import pytest

from tests.mattermost.people import messages
from tests.support.agents import echo
from tests.support.running import serving
from tests.support.waiting import eventually
from threadwise import File


@pytest.mark.parametrize(
    "failures",
    [
        {"permission": 1},
        {"channel": 1},
        {"root": 2},
        {"permission": 3, "channel list": 2},
    ],
    ids=str,
)
async def test_a_false_refusal_neither_loses_an_answer_nor_moves_it(
    cast, stand_in, tmp_path, failures
):
    async def agent(turn):
        for kind, count in failures.items():
            stand_in.fail_lookups(kind, count)
        return "here"

    channel = await cast.channel()
    async with serving(agent, cast.account(), store=tmp_path):
        root = await cast.ann.say(channel, "@bot go")
        await eventually(lambda: (cast.bot.id, "POST", "/posts", 201) in stand_in.requests)
    assert [(p["root_id"], p["message"]) for p in await cast.bot.posts(channel)] == [(root, "here")]


@pytest.mark.parametrize("count", [1, 2])
async def test_a_false_refusal_does_not_skip_a_channels_catch_up(cast, stand_in, tmp_path, count):
    chat = await cast.ann.direct_chat_with(cast.bot)
    async with serving(echo, cast.account(), store=tmp_path):
        pass
    await cast.ann.say(chat, "missed")
    stand_in.fail_lookups("permission", count)
    async with serving(echo, cast.account(), store=tmp_path):
        await eventually(lambda: (cast.bot.id, "POST", "/posts", 201) in stand_in.requests)
    assert messages(await cast.bot.posts(chat)) == ["re: missed"]


async def test_a_false_refusal_does_not_cost_the_agent_a_file(cast, stand_in, tmp_path):
    seen = asyncio.Queue()

    async def agent(turn):
        seen.put_nowait([file.data for file in turn.message.files])

    async with serving(agent, cast.account(), store=tmp_path):
        chat = await cast.ann.direct_chat_with(cast.bot)
        stand_in.fail_lookups("permission")
        await cast.ann.say(chat, "look", files=[File("a.txt", b"abc")])
        assert await seen.get() == [b"abc"]


async def test_a_true_refusal_ends_the_delivery(cast, stand_in, tmp_path, caplog):
    channel = await cast.channel(kind="P")

    async def agent(turn):
        await cast.ann.call("DELETE", f"channels/{channel}/members/{cast.bot.id}")
        return "too late"

    async with serving(agent, cast.account(), store=tmp_path):
        await cast.ann.say(channel, "@bot go")
        await eventually(lambda: "not delivered: HTTP 403" in caplog.text)
    assert (cast.bot.id, "POST", "/posts", 201) not in stand_in.requests
