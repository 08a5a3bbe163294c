import struct

from tests.matrix.people import bodies
from tests.support.running import serving
from tests.support.waiting import eventually
from threadwise import File
from threadwise.domain.matrix.rooms import FUNCTIONAL_MEMBERS

FORGOTTEN = "I have forgotten this conversation."


async def test_a_new_name_and_a_markdown_pill_lead_a_command(cast, tmp_path):
    async def agent(turn):
        yield "$a*b + c*d$ is **it**"
        yield File("a.gif", b"GIF89a" + struct.pack("<HH", 30, 20) + bytes(30), "image/gif")
        yield File("b.png", b"broken", "image/png")

    async def is_renamed():
        member = await ann.client.room_get_state_event(room, "m.room.member", cast.bot_id)
        return member.content["displayname"] == "Help Desk"

    ann = cast.ann
    async with serving(agent, cast.account(), store=tmp_path):
        room = await ann.room_with_bot(cast.bo)
        await ann.say(room, "hi", mention=True)
        text, picture, broken = (event["content"] for event in await ann.answers(room, 3))
        await cast.bot.client.set_displayname("Help Desk")
        await eventually(is_renamed)
        for name in ("Help Desk:", f"[{cast.bot_id}](https://matrix.to/#/{cast.bot_id})"):
            await ann.say(room, f"{name} !reset", mention=True)
        assert bodies(await ann.answers(room, 5))[3:] == [FORGOTTEN] * 2
    assert text["formatted_body"] == "<p>$a*b + c*d$ is <strong>it</strong></p>"
    assert (picture["info"]["w"], picture["info"]["h"]) == (30, 20)
    assert broken["info"].keys() == {"mimetype", "size"}


async def test_a_functional_member_leaves_a_chat_direct_also_after_a_restart(cast, tmp_path):
    async def agent(turn):
        return f"{turn.conversation.kind} with {turn.conversation.title}"

    ann = cast.ann
    async with serving(agent, cast.account(), store=tmp_path):
        room = await ann.room_with_bot(cast.bo)
        await ann.client.room_put_state(room, FUNCTIONAL_MEMBERS, {"service_members": [cast.bo.id]})
        await ann.say(room, "one")
        await ann.answers(room, 1)
    async with serving(agent, cast.account(), store=tmp_path):
        await ann.say(room, "two")
        assert bodies(await ann.answers(room, 2)) == ["direct with Ann"] * 2


async def test_a_ghost_that_repeats_answers_is_left_alone_in_the_end(cast, tmp_path):
    async def agent(turn):
        return f"You said: {turn.message.text}"

    ann, ghost = cast.ann, cast.bo
    async with serving(agent, cast.account(max_bot_turns=2), store=tmp_path):
        room = await ann.room_with_bot(ghost)
        root = await ann.say(room, "hi", mention=True)
        for count in (1, 2, 3):
            answer = bodies(await ann.answers(room, count))[-1]
            await ghost.say(room, f"<bot> {answer}", thread=root)
        await ann.say(room, "still there?", thread=root)
        assert bodies(await ann.answers(room, 4))[3] == "You said: still there?"
