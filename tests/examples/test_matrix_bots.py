import pytest

from tests.examples.running import example
from tests.matrix import conftest as fixtures
from tests.matrix.people import bodies, relation

synapse, cast = fixtures.synapse, fixtures.cast

pytestmark = pytest.mark.parametrize("name", ["nio_bot.py", "mautrix_bot.py"])


def bot(name, cast):
    return example(
        name,
        MATRIX_HOMESERVER=cast.url,
        MATRIX_USER_ID=cast.bot_id,
        MATRIX_TOKEN=cast.bot.client.access_token,
        ALLOW=f"{cast.ann.id} {cast.bo.id}",
    )


async def test_it_keeps_threads_together_and_apart(name, cast):
    ann, bo, eve = cast.ann, cast.bo, await cast.person("eve")
    room = await ann.create_room(bo, eve)
    await cast.bot.client.join(room)
    await ann.say(room, "before the start", mention=True)
    async with bot(name, cast):
        apples = await ann.say(room, "Bot: apples", mention=True)
        pears = await ann.say(room, "pears", mention=True)
        await ann.answers(room, 2)
        await ann.say(room, "not for the bot")
        await eve.say(room, "not allowed", mention=True, thread=apples)
        edit = {"m.relates_to": {"rel_type": "m.replace", "event_id": pears}}
        new = {"msgtype": "m.text", "body": "plums", "m.mentions": {"user_ids": [cast.bot_id]}}
        await ann.say(room, "* plums", mention=True, **edit, **{"m.new_content": new})
        red = await bo.say(room, "red", thread=apples)
        answers = await ann.answers(room, 3)
        await bo.say(room, "**ripe**", reply_to=answers[1]["event_id"])
        await bo.say(room, "!reset", thread=apples)
        await bo.say(room, "green", reply_to=red)
        answers = await ann.answers(room, 6)
    assert bodies(answers) == [
        "Message 1: apples",
        "Message 1: pears",
        "Message 2: red",
        "Message 2: **ripe**",
        "I count from the start again.",
        "Message 1: green",
    ]
    assert [relation(each)[0] for each in answers] == [apples, pears, apples, pears, apples, apples]
    assert "<strong>ripe</strong>" in answers[3]["content"]["formatted_body"]
    assert relation(answers[2]) == (apples, red, False)


async def test_it_joins_only_those_it_knows_and_answers_a_direct_chat_flat(name, cast):
    eve = await cast.person("eve")
    strangers = await eve.create_room()
    async with bot(name, cast):
        room = await cast.ann.room_with_bot()
        for text in ("one", "two"):
            await cast.ann.say(room, text)
        answers = await cast.ann.answers(room, 2)
    assert bodies(answers) == ["Message 1: one", "Message 2: two"]
    assert [relation(answer)[0] for answer in answers] == [None, None]
    assert await eve.sees_bot_as(strangers, "invite")
