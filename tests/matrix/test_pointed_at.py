import io

from tests.matrix.people import bodies
from tests.support.running import serving
from tests.support.waiting import eventually
from threadwise import File

GRAPH = File("graph.png", b"\x89PNG graph", "image/png")


def listener():
    turns = {}

    async def agent(turn):
        turns[turn.message.id] = turn
        return "seen"

    return agent, lambda event_id: eventually(lambda: turns.get(event_id))


def told(turn):
    return [(line.kind, line.text) for line in turn.context]


async def test_a_picture_comes_with_a_reply_a_thread_a_link_and_an_edit_that_adds_the_mention(
    stage,
):
    agent, turn_for = listener()
    ann = stage.ann
    async with stage.bot(agent):
        room = stage.room
        await ann.sync()
        picture = await stage.bo.send_file(room, GRAPH)
        asked = [
            await ann.say(room, "this?", mention=True, reply_to=picture),
            await ann.say(room, "this?", mention=True, thread=picture),
            await ann.say(
                room, f"https://matrix.to/#/{room}/{picture}?via=localhost", mention=True
            ),
            await ann.say(room, "this?", reply_to=picture),
        ]
        await ann.edit(room, asked[-1], "this?")
        assert [(await turn_for(each)).message.files for each in asked] == [(GRAPH,)] * 4
        await stage.shown(4)


async def test_notices_are_read_and_a_note_stands_for_what_is_withheld_or_gone(cast, tmp_path):
    agent, turn_for = listener()
    ann, alerts, eve = cast.ann, cast.bo, await cast.person("eve")
    account = cast.account(allow=[ann.id], allow_bots=[alerts.id])
    async with serving(agent, account, store=tmp_path):
        room = await ann.room_with_bot(alerts, eve)
        alert = await alerts.say(room, "disk full", msgtype="m.notice", mention=True)
        strange = await eve.say(room, "eve.png", msgtype="m.image", url="mxc://localhost/a")
        gone = await ann.say(room, "oops")
        await ann.client.room_redact(room, gone)
        places = [{"thread": alert}, {"thread": strange}, {"reply_to": gone}, {"reply_to": "$no"}]
        turns = [await turn_for(await ann.say(room, "so?", mention=True, **p)) for p in places]
        assert bodies(await ann.answers(room, 4)) == ["seen"] * 4
    unread = "A message that this one replies or links to is deleted or could not be read."
    assert [*map(told, turns)] == [
        [("thread", "disk full")],
        [("note", "The thread's first message is withheld, since its sender is not allowed.")],
        *[[("note", unread)]] * 2,
    ]


async def test_a_sticker_and_a_poll_in_a_direct_chat_are_turns(cast, tmp_path):
    agent, turn_for = listener()
    client, kind, text = cast.ann.client, "org.matrix.msc3381.poll.start", "org.matrix.msc1767.text"
    async with serving(agent, cast.account(), store=tmp_path):
        room = await cast.ann.room_with_bot()
        upload, _ = await client.upload(io.BytesIO(GRAPH.data), filesize=len(GRAPH.data))
        sticker = {"body": "wave", "url": upload.content_uri, "info": {"mimetype": "image/png"}}
        poll = {kind: {"question": {text: "Lunch?"}, "answers": [{"id": "1", text: "Soup"}]}}
        waved = await turn_for((await client.room_send(room, "m.sticker", sticker)).event_id)
        polled = await turn_for((await client.room_send(room, kind, poll)).event_id)
    assert (waved.message.text, waved.message.files[0].data) == ("(sticker: wave)", GRAPH.data)
    assert polled.message.text == "(poll) Lunch?\n- Soup"
