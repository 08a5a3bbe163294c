import asyncio
import json
import os
import time

import pytest

from tests.matrix.people import bodies, relation
from tests.matrix.reader import as_shown
from tests.support.agents import echo
from tests.support.running import process, serving, write_config
from tests.support.waiting import eventually
from threadwise import Limits, OpenAIAgent


async def tell(turn):
    return " ".join([f"[{turn.conversation.title}]", *(line.text for line in turn.context)])


async def test_one_note_per_kind_waits_for_a_turn_that_reaches_the_agent(cast, tmp_path):
    ann, eve, go_on = cast.ann, await cast.person("eve"), asyncio.Event()

    async def agent(turn):
        await go_on.wait()
        return 1 / 0 if turn.message.text == "fail" else await tell(turn)

    async with serving(agent, cast.account(), store=tmp_path, limits=Limits(agent_attempts=1)):
        room = await ann.room_with_bot(
            cast.bo, eve, power_level_override={"events": {"m.room.topic": 0}}
        )
        root = await ann.say(room, "running", mention=True)
        for text in ("fail", "queued", "after"):
            await ann.say(room, text, thread=root)
        await ann.say(room, "!help", mention=True)
        await ann.answers(room, 1)
        for name in ("Old", 'New\n"name"'):
            await ann.client.room_put_state(room, "m.room.name", {"name": name})
        await eve.client.room_put_state(room, "m.room.topic", {"topic": "unwanted"})
        await ann.client.room_put_state(room, "m.room.join_rules", {"join_rule": "public"})
        await ann.say(room, "ignored")
        await ann.say(room, "!help", mention=True)
        await ann.answers(room, 2)
        go_on.set()
        running, _, queued, after = bodies(await ann.answers(room, 6))[2:]
    assert running == after == "[Ann, Bo, Eve]"
    assert queued == (
        '[Ann, Bo, Eve] The room\'s name was changed to "New \\"name\\"". The room\'s topic was changed. '
        'The room\'s join rule was changed to "public".'
    )


async def test_the_bot_follows_an_upgrade_and_its_settings_go_along(cast, tmp_path):
    ann = cast.ann
    room = await ann.create_room(
        cast.bo,
        name="Team",
        initial_state=[{"type": "m.room.join_rules", "content": {"join_rule": "public"}}],
    )
    async with serving(
        tell, cast.account(free_response_channels=[room], allow_channels=[room]), store=tmp_path
    ):
        headers = {"Authorization": f"Bearer {ann.client.access_token}"}
        response = await ann.client.send(
            "POST", f"/_matrix/client/v3/rooms/{room}/upgrade", '{"new_version": "11"}', headers
        )
        new_room = (await response.json())["replacement_room"]
        await cast.bo.client.join(new_room)
        await eventually(lambda: ann.sees_bot_as(new_room, "join"))
        await ann.say(new_room, "no mention")
        assert bodies(await ann.answers(new_room, 1)) == [
            "[Team] This room replaces an older one, which was upgraded."
        ]


async def test_a_slow_turn_shows_typing_and_a_read_receipt(cast, tmp_path):
    async def agent(turn):
        await asyncio.Future()

    async def is_typing():
        await cast.ann.client.sync()
        return cast.bot_id in cast.ann.client.rooms[room].typing_users

    async def has_stopped():
        return not await is_typing()

    async with serving(agent, cast.account(), store=tmp_path):
        room = await cast.ann.room_with_bot()
        asked = await cast.ann.say(room, "hi")
        await eventually(is_typing)
        assert cast.ann.client.rooms[room].read_receipts[cast.bot_id].event_id == asked
        await cast.ann.say(room, "!stop")
        await eventually(has_stopped, seconds=15)


STREAMER = """
import asyncio

async def agent(turn):
    yield "first try " * 10 if turn.attempt == 1 else "second try"
    await asyncio.sleep(600 if turn.attempt == 1 else 0)
"""


async def test_kill_9_mid_stream_leaves_one_correct_answer(cast, tmp_path):
    async def corrected():
        return bodies(as_shown(await cast.ann.from_bot(room))) == ["second try"]

    write_config(tmp_path, STREAMER, matrix=cast.table(max_message_length=64))
    async with process(tmp_path):
        room = await cast.ann.room_with_bot()
        await cast.ann.say(room, "go")
        await cast.ann.answers(room, 2)
    async with process(tmp_path):
        await eventually(corrected)


@pytest.mark.slow
@pytest.mark.skipif(
    "OPENAI_TEST_URL" not in os.environ, reason="OPENAI_TEST_URL and OPENAI_TEST_MODEL are not set"
)
async def test_a_real_model_answers_from_the_history(cast, tmp_path):
    agent = OpenAIAgent(
        base_url=os.environ["OPENAI_TEST_URL"], model=os.environ["OPENAI_TEST_MODEL"], max_tokens=40
    )
    async with serving(agent, cast.account(streaming=False), store=tmp_path):
        room = await cast.ann.room_with_bot()
        await cast.ann.say(room, "My dog is called Biscuit.")
        await cast.ann.say(room, "What is my dog called?")
        answers = await cast.ann.answers(room, 2)
    print(bodies(answers))
    assert "Biscuit" in bodies(answers)[1]


async def test_members_decide_what_is_direct_and_m_direct_does_not(cast, tmp_path):
    async def agent(turn):
        return f"{turn.conversation.kind} {turn.message.text}"

    ann, bot = cast.ann, cast.bot.client
    async with serving(agent, cast.account(), store=tmp_path):
        flagged = await ann.room_with_bot(cast.bo, is_direct=True)
        unflagged = await ann.room_with_bot()
        response = await bot.send(
            "PUT",
            f"/_matrix/client/v3/user/{cast.bot_id}/account_data/m.direct",
            json.dumps({ann.id: [flagged]}),
            {"Authorization": f"Bearer {bot.access_token}"},
        )
        assert response.ok
        for room in (flagged, unflagged):
            await ann.say(room, "one")
            await ann.say(room, "two", mention=True)
        assert bodies(await ann.answers(flagged, 1)) == ["channel two"]
        assert bodies(await ann.answers(unflagged, 2)) == ["direct one", "direct two"]


@pytest.mark.parametrize("days_ahead", [-1, 1])
async def test_what_is_new_does_not_depend_on_the_bots_clock(
    cast, tmp_path, monkeypatch, days_ahead
):
    real_time = time.time
    monkeypatch.setattr(time, "time", lambda: real_time() + days_ahead * 86_400)
    ann = cast.ann
    room = await ann.create_room()
    await cast.bot.client.join(room)
    await ann.say(room, "history")
    async with serving(echo, cast.account(), store=tmp_path):
        await ann.say(room, "live")
        await ann.answers(room, 1)
    await ann.say(room, "while away")
    async with serving(echo, cast.account(), store=tmp_path):
        assert bodies(await ann.answers(room, 2)) == ["re: live", "re: while away"]


async def test_a_reaction_is_neither_answered_nor_the_latest_event(cast, tmp_path):
    ann = cast.ann
    async with serving(echo, cast.account(), store=tmp_path) as gateway:
        room = await ann.room_with_bot()
        root = await ann.say(room, "one")
        await ann.say(room, "two", thread=root)
        _, answer = await ann.answers(room, 2)
        reaction = {"rel_type": "m.annotation", "event_id": answer["event_id"], "key": "👍"}
        await ann.client.room_send(room, "m.reaction", {"m.relates_to": reaction})
        await ann.say(room, "three")
        await ann.answers(room, 3)
        await gateway.send("later", to=room, thread=root)
        events = await ann.answers(room, 4)
    assert bodies(events) == ["re: one", "re: two", "re: three", "later"]
    assert relation(events[-1]) == (root, answer["event_id"], True)
