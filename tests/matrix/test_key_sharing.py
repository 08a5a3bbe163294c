"""Keys for devices that could not be reached, and for those that find the bot's all used up."""

from contextlib import asynccontextmanager

import aiohttp
import nio
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from tests.matrix.people import PASSWORD, bodies
from tests.matrix.reader import ENCRYPTION
from tests.matrix.test_encryption import encrypting
from tests.support.agents import echo
from tests.support.running import serving

UNREACHABLE = {"localhost": {"status": 503, "message": "Not ready for retry"}}


@asynccontextmanager
async def rewriting(url, rewrite):
    """A proxy, whose URL this gives. The test Synapse does not federate, so no server fails it."""

    async def forward(request):
        headers = {"Authorization": request.headers.get("Authorization", "")}
        async with session.request(
            request.method, request.rel_url, data=await request.read(), headers=headers
        ) as response:
            body = await response.json()
        rewrite(request.path, body)
        return web.json_response(body, status=response.status)

    async with aiohttp.ClientSession(url) as session, RawTestServer(forward) as server:
        yield str(server.make_url(""))


@pytest.mark.parametrize(
    ("route", "field", "is_listed"),
    [
        ("query", "device_keys", False),
        ("query", "device_keys", True),
        ("claim", "one_time_keys", False),
    ],
)
async def test_a_device_that_was_out_of_reach_holds_up_nobody_and_gets_the_key_later(
    e2ee, cast, readers, tmp_path, route, field, is_listed
):
    ann, bo = readers
    out_of_reach = {bo.id}

    def rewrite(path, body):
        if path.endswith(f"/keys/{route}"):
            for user_id in out_of_reach & body[field].keys():
                del body[field][user_id]
                body[field] |= {user_id: {}} if is_listed else {}
                body["failures"] = UNREACHABLE

    async with (
        rewriting(cast.url, rewrite) as url,
        serving(echo, encrypting(cast, homeserver=url), store=tmp_path),
    ):
        room = await ann.room_with_bot(bo, initial_state=[ENCRYPTION])
        await ann.say(room, "one", mention=True)
        await ann.answers(room, 1)
        assert await bo.from_bot(room) == []
        out_of_reach.clear()
        assert bodies(await bo.answers(room, 1)) == ["re: one"]
        await ann.say(room, "two", mention=True)
        assert bodies(await bo.answers(room, 2)) == ["re: one", "re: two"]


async def test_a_device_without_keys_does_not_keep_its_owners_others_waiting(
    e2ee, cast, readers, tmp_path
):
    ann, bo = readers
    abandoned = nio.AsyncClient(cast.url, bo.id, store_path=str(tmp_path))
    await abandoned.login(PASSWORD)
    await abandoned.keys_upload()
    await abandoned.close()
    out_of_reach = {bo.id}

    def rewrite(path, body):
        if path.endswith("/keys/claim"):
            body["one_time_keys"].pop(bo.id, None)
        if path.endswith("/keys/query") and out_of_reach:
            body["device_keys"].pop(bo.id, None)
            body["failures"] = UNREACHABLE

    async with (
        rewriting(cast.url, rewrite) as url,
        serving(echo, encrypting(cast, homeserver=url), store=tmp_path / "state"),
    ):
        room = await ann.room_with_bot(bo, initial_state=[ENCRYPTION])
        await bo.say(room, "one", mention=True)
        await ann.answers(room, 1)
        out_of_reach.clear()
        assert bodies(await bo.answers(room, 1)) == ["re: one"]


async def test_a_fallback_key_serves_while_the_bot_is_away_and_is_then_replaced(
    e2ee, cast, readers, tmp_path
):
    async def ask(route, body):
        headers = {"Authorization": f"Bearer {cast.bo.client.access_token}"}
        path = f"/_matrix/client/v3/keys/{route}"
        return await (
            await cast.bo.client.send("POST", path, nio.Api.to_json(body), headers)
        ).json()

    async def claim():
        keys = await ask("claim", {"one_time_keys": {cast.bot_id: {device: "signed_curve25519"}}})
        (key,) = keys["one_time_keys"][cast.bot_id][device].values()
        return key

    async def use_up_one_time_keys():
        while not (key := await claim()).get("fallback"):
            pass
        return key["key"]

    async with serving(echo, encrypting(cast), store=tmp_path):
        room = await cast.ann.room_with_bot(initial_state=[ENCRYPTION])
    (device,) = (await ask("query", {"device_keys": {cast.bot_id: []}}))["device_keys"][cast.bot_id]
    first = await use_up_one_time_keys()
    await cast.ann.say(room, "hi")
    async with serving(echo, encrypting(cast), store=tmp_path):
        assert bodies(await cast.ann.answers(room, 1)) == ["re: hi"]
    assert await use_up_one_time_keys() != first
