"""JSON from a chat server: one sender's odd value must not cost the rest of the response."""

import json

import pytest
from aiohttp import ClientSession, web
from aiohttp.test_utils import TestServer as Server
from hypothesis import given
from hypothesis import strategies as st

from tests.fuzz.strategies import LONG_NUMBER, soup
from threadwise.adapters.clock import SystemClock
from threadwise.adapters.lenient_json import MAX_DEPTH, loads
from threadwise.adapters.matrix.api import Api as MatrixApi
from threadwise.adapters.mattermost.api import Api as MattermostApi

texts = soup("[" * 70, "]", "{", "}", '"', "\\", "null", max_size=5)


def nested(value, depth, key):
    for level in range(depth):
        value = {key: value} if level % 2 else [key, value, key]
    return value


@given(texts, st.integers(0, MAX_DEPTH))
def test_what_is_within_the_depth_is_read_as_it_is(text, depth):
    value = nested(text, depth, text)
    assert loads(json.dumps(value)) == value


@given(texts, st.integers(1, 9))
def test_only_what_is_too_deep_is_dropped(text, excess):
    value = nested(nested(text, excess, text), MAX_DEPTH, text)
    assert loads(json.dumps(value)) == nested(None, MAX_DEPTH, text)


@pytest.mark.parametrize(
    "text", ["[" * 5_000, "[" * 99 + '"' + "]" * 99, "[]" * 99, '"\\' + "[" * 99]
)
def test_broken_json_is_still_refused(text):
    with pytest.raises(ValueError):  # noqa: PT011
        loads(text)


@pytest.mark.parametrize("odd", ["[" * 5_000 + "]" * 5_000, LONG_NUMBER], ids=["deep", "long"])
async def test_both_chat_clients_read_past_an_odd_value(odd):
    async def respond(_):
        return web.Response(text=f'{{"odd": {odd}, "next": "hi"}}')

    app = web.Application()
    app.router.add_get("/{path:.*}", respond)
    async with Server(app) as server, ClientSession() as session:
        url = str(server.make_url(""))
        for api in (MatrixApi(url, session), MattermostApi(url, session, SystemClock())):
            assert (await api.get("anything"))["next"] == "hi"
