"""Streaming on a Synapse with its default limit: a burst of 10 events, then one in 5 s."""

import asyncio
import time

import pytest

from tests.matrix.people import Cast, bodies
from tests.matrix.reader import as_shown
from tests.support.running import serving
from tests.support.waiting import eventually
from threadwise.testing.servers.synapse import Synapse


@pytest.fixture(scope="module")
def synapse(tmp_path_factory):
    with Synapse(tmp_path_factory.mktemp("limited"), rc_message={}) as synapse:
        yield synapse


def talking(seconds):
    async def agent(turn):
        for _ in range(seconds * 4):
            yield "word "
            await asyncio.sleep(0.25)
        yield "end"

    return agent


def text_of(event):
    return event["content"].get("m.new_content", event["content"])["body"]


async def four_answers(cast, agent, store, **settings):
    """The bot's events, and the seconds until each answer was whole."""

    async def whole():
        events = await cast.ann.from_bot(room)
        ends = [e["origin_server_ts"] for e in events if text_of(e).endswith("end")]
        return len(ends) == 4 and (events, [round(end / 1000 - began, 1) for end in ends])

    async with serving(agent, cast.account(**settings), store=store):
        room = await cast.ann.room_with_bot(cast.bo)
        began = time.time()
        for _ in range(4):
            await cast.bo.say(room, "go", mention=True)
        return await eventually(whole, seconds=120)


async def test_streaming_leaves_enough_for_every_answers_end(cast, tmp_path, caplog):
    events, _ = await four_answers(cast, talking(4), tmp_path)
    assert "M_LIMIT_EXCEEDED" not in caplog.text
    assert len(events) > len(as_shown(events)) == 4


async def test_an_update_that_met_the_limit_costs_no_event_of_its_own(cast, tmp_path, caplog):
    async def agent(turn):
        # Another client of the bot's uses up the limit, which the gateway cannot know.
        while "M_LIMIT_EXCEEDED" not in await send_as_bot(elsewhere):
            pass
        yield "half"
        await eventually(lambda: "M_LIMIT_EXCEEDED" in caplog.text)
        yield " and half"

    async def send_as_bot(room):
        path = f"/_matrix/client/v3/rooms/{room}/send/filler"
        headers = {"Authorization": f"Bearer {cast.bot.client.access_token}"}
        return await (await cast.bot.client.send("POST", path, "{}", headers)).text()

    async with serving(agent, cast.account(), store=tmp_path):
        elsewhere, room = [await cast.ann.room_with_bot() for _ in range(2)]
        await cast.ann.say(room, "go")
        assert bodies(await cast.ann.answers(room, 1)) == ["half and half"]


@pytest.mark.slow
async def test_four_long_answers_end_as_soon_streamed_as_unstreamed(synapse, tmp_path):
    seconds = {}
    for streaming in (False, True):
        async with Cast(synapse.url) as cast:
            store = tmp_path / str(streaming)
            events, seconds[streaming] = await four_answers(
                cast, talking(16), store, streaming=streaming
            )
            print(f"{streaming=}: {len(events)} events, whole after {seconds[streaming]} s")
    assert max(seconds[True]) < max(seconds[False]) + 3
