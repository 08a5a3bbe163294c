"""Each test runs in a plain and in an encrypted room, and is read back through matrix-nio."""

import asyncio

from tests.matrix.people import bodies, relation
from tests.matrix.stage import gated
from tests.support.agents import echo
from threadwise import File


async def test_an_auto_threaded_answer_then_two_genuine_replies_with_a_restart_between(stage):
    async def agent(turn):
        return f"{len(turn.history)} {turn.message.text}"

    async with stage.bot(agent):
        root = await stage.ann.say(stage.room, "one", mention=True)
        await stage.shown(1)
        second = await stage.ann.say(stage.room, "two", thread=root)
        await stage.shown(2)
    third = await stage.bo.say(stage.room, "three", thread=root)
    async with stage.bot(agent, user_id=stage.cast.bot_id.replace("bot", "BOT")):
        events = await stage.shown(3)
    assert bodies(events) == ["0 one", "2 two", "4 three"]
    assert [relation(event) for event in events] == [
        (root, root, True),
        (root, second, False),
        (root, third, False),
    ]


async def test_a_split_answer_arrives_whole_at_the_real_size_limit(stage):
    words = [f"*語{n}*<" for n in range(3000)]

    async def agent(turn):
        return " ".join([*(line.text for line in turn.context), *words])

    async with stage.bot(agent):
        root, asked = await stage.in_a_thread("go")
        first, second, third = await stage.shown(3)
    assert " ".join(bodies([first, second, third])).split() == ["root", *words]
    assert [relation(event) for event in (first, second, third)] == [
        *((root, asked, False), (root, first["event_id"], True), (root, second["event_id"], True))
    ]


async def test_a_streamed_answer_with_someones_post_between_two_chunks(stage):
    agent, speak = gated()
    async with stage.bot(agent, max_message_length=64, follow_threads=False):
        root, asked = await stage.in_a_thread("go")
        speak("a " * 5)
        await stage.shown(1)
        between = await stage.bo.say(stage.room, "meanwhile", thread=root)
        speak("a " * 27, "b " * 5)
        await stage.shown(2)
        speak("end", None)
        first, second = await stage.shown(2, last="b b b b b end")
    assert first["content"]["body"] == ("a " * 32).strip()
    assert (relation(first), relation(second)) == ((root, asked, False), (root, between, True))


async def test_a_second_response_and_a_busy_notice_in_the_middle_of_one(stage):
    agent, speak = gated()
    async with stage.bot(agent, max_message_length=64, busy_notice=True) as gateway:
        root, asked = await stage.in_a_thread("go")
        speak("a " * 32)
        await stage.shown(1)
        queued = await stage.bo.say(stage.room, "me too", thread=root)
        await stage.shown(2)
        await gateway.send("interleaved", to=stage.room, reply_to=asked)
        await stage.shown(3)
        speak("rest", None, "for Boris", None)
        first, busy, other, rest, later = await stage.shown(5)
    assert (busy["content"]["msgtype"], bodies([other, rest, later])) == (
        "m.notice",
        ["interleaved", "rest", "for Boris"],
    )
    assert [relation(event)[1:] for event in (first, busy, other, rest, later)] == [
        *(
            (asked, False),
            (queued, True),
            (queued, True),
            (other["event_id"], True),
            (queued, False),
        )
    ]


async def test_media_both_ways_and_a_refused_file_becomes_a_notice(stage):
    picture = File("cat.png", b"\x89PNG cat", "image/png")

    async def agent(turn):
        (given,) = turn.message.files
        yield File("huge.iso", bytes(2**20 + 1))
        yield File(f"{turn.message.text} {given.name}", given.data, given.media_type)
        for name, media_type in [
            ("a.ogg", "audio/ogg"),
            ("a.mp4", "video/mp4"),
            ("a.pdf", "application/pdf"),
        ]:
            yield File(name, name.encode(), media_type)

    async with stage.bot(agent, require_mention=False):
        root = await stage.ann.send_file(stage.room, picture, caption="look")
        *files, notice = await stage.shown(5)
    assert [(e["content"]["msgtype"], e["content"]["body"]) for e in files] == [
        *(
            ("m.image", "look cat.png"),
            ("m.audio", "a.ogg"),
            ("m.video", "a.mp4"),
            ("m.file", "a.pdf"),
        )
    ]
    assert [await stage.ann.download(event) for event in files[:2]] == [picture.data, b"a.ogg"]
    assert [relation(event) for event in files[:2]] == [
        (root, root, True),
        (root, files[0]["event_id"], True),
    ]
    assert all(("file" in event["content"]) is stage.encrypted for event in files)
    assert notice["content"]["body"] == "The server refused to take: huge.iso"


async def test_an_edit_that_adds_the_mention_runs_once_and_a_redaction_cancels_a_waiting_turn(
    stage,
):
    go_on = asyncio.Event()

    async def agent(turn):
        await go_on.wait()
        return await echo(turn)

    ann = stage.ann
    async with stage.bot(agent):
        root = await ann.say(stage.room, "hi")
        for text in ("hi!", "hi!!"):
            new = {
                "msgtype": "m.text",
                "body": text,
                "m.mentions": {"user_ids": [stage.cast.bot_id]},
            }
            await ann.say(
                stage.room,
                "*",
                **{
                    "m.new_content": new,
                    "m.relates_to": {"rel_type": "m.replace", "event_id": root},
                },
            )
        await ann.client.room_redact(stage.room, await ann.say(stage.room, "oops", thread=root))
        await ann.say(stage.room, "last", thread=root)
        await ann.say(stage.room, "!help", thread=root)
        await stage.shown(1)
        go_on.set()
        assert bodies(await stage.shown(3))[1:] == ["re: hi!", "re: last"]
