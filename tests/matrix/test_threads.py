from tests.matrix.people import bodies, relation
from tests.support.agents import echo
from tests.support.running import serving
from tests.support.waiting import eventually
from threadwise import File


async def recall(turn):
    said = [entry.text for entry in turn.history if entry.role == "user"]
    return f"{turn.conversation.kind} {' '.join([*said, turn.message.text])}"


async def test_each_row_of_the_relation_table(cast, tmp_path):
    async def agent(turn):
        yield "word " * 20 if turn.message.text == "long" else "short"
        if turn.message.text == "long":
            yield File("a.txt", b"a", "text/plain")

    ann = cast.ann
    async with serving(agent, cast.account(max_message_length=64), store=tmp_path) as gateway:
        room = await ann.room_with_bot(cast.bo)
        root = await ann.say(room, "start", mention=True)
        (opening,) = await ann.answers(room, 1)
        assert relation(opening) == (root, root, True)

        asked = await ann.say(room, "long", thread=root)
        _, first, second, file = await ann.answers(room, 4)
        assert relation(first) == (root, asked, False)
        assert relation(second) == (root, first["event_id"], True)
        assert relation(file) == (root, second["event_id"], True)

        latest = file
        anchors = [
            {"reply_to": first["event_id"]},
            {"reply_to": asked},
            {"thread": root, "reply_to": root},
            {"thread": root},
        ]
        for count, anchor in enumerate(anchors, start=5):
            await gateway.send("scheduled", to=room, **anchor)
            sent = (await ann.answers(room, count))[-1]
            assert relation(sent) == (root, latest["event_id"], True), anchor
            latest = sent

        untouched = await ann.say(room, "nobody has replied to this")
        await gateway.send("scheduled", to=room, thread=untouched)
        events = await ann.answers(room, 9)
        assert relation(events[-1]) == (untouched, untouched, True)
        assert [event["content"]["m.mentions"] for event in events] == [{}] * 9


async def test_two_threads_keep_apart_and_one_keeps_together_across_a_restart(cast, tmp_path):
    ann, bo = cast.ann, cast.bo
    async with serving(recall, cast.account(), store=tmp_path):
        room = await ann.room_with_bot(bo)
        apples = await ann.say(room, "apples", mention=True)
        pears = await ann.say(room, "pears", mention=True)
        await bo.say(room, "not for the bot")
        await ann.answers(room, 2)
    async with serving(recall, cast.account(), store=tmp_path):
        await bo.say(room, "red", thread=apples)
        await ann.say(room, "green", thread=pears)
        later = (await ann.answers(room, 4))[2:]
    assert {relation(event)[0]: event["content"]["body"] for event in later} == {
        apples: "channel apples red",
        pears: "channel pears green",
    }


async def test_a_plain_reply_to_the_bots_threaded_answer_continues_the_thread(cast, tmp_path):
    async with serving(recall, cast.account(follow_threads=False), store=tmp_path):
        room = await cast.ann.room_with_bot(cast.bo)
        root = await cast.ann.say(room, "one", mention=True)
        (answer,) = await cast.ann.answers(room, 1)
        reply = await cast.bo.say(
            room, f"> <{cast.bot_id}> channel one\n\ntwo", reply_to=answer["event_id"]
        )
        _, second = await cast.ann.answers(room, 2)
    assert (second["content"]["body"], relation(second)) == (
        "channel one two",
        (root, reply, False),
    )


async def test_a_direct_chat_becomes_a_channel_at_the_moment_that_a_third_member_joins(
    cast, tmp_path
):
    ann, bo = cast.ann, cast.bo
    async with serving(recall, cast.account(), store=tmp_path):
        room = await ann.room_with_bot()
        await ann.client.room_invite(room, bo.id)
        secret = await ann.say(room, "secret")
        assert relation(*await ann.answers(room, 1)) == (None, secret, None)
    await ann.say(room, "before")
    await bo.client.join(room)
    await ann.say(room, "no mention")
    async with serving(recall, cast.account(), store=tmp_path):
        await ann.answers(room, 2)
        root = await ann.say(room, "public", mention=True)
        await ann.answers(room, 3)
        await ann.client.room_leave(room)
        await bo.say(room, "alone")
        events = await bo.answers(room, 4)
    assert bodies(events) == [
        "direct secret",
        "direct secret before",
        "channel public",
        "direct alone",
    ]
    assert [relation(event)[0] for event in events] == [None, None, root, None]


async def test_markdown_arrives_as_safe_html_and_odd_events_block_nothing(cast, tmp_path):
    ann = cast.ann
    async with serving(echo, cast.account(), store=tmp_path):
        room = await ann.room_with_bot()
        await ann.say(room, "a notice", msgtype="m.notice")
        await ann.say(room, "**@room** <b>", **{"m.relates_to": "nonsense"})
        (answer,) = await ann.answers(room, 1)
    assert answer["content"]["formatted_body"] == "<p>re: <strong>@room</strong> &lt;b&gt;</p>"
    assert answer["content"]["m.mentions"] == {}


async def test_invites_are_decided_live_and_at_start_and_history_is_not_answered(cast, tmp_path):
    ann, eve = cast.ann, await cast.person("eve")
    joined, invited, unwanted = [await host.create_room() for host in (ann, ann, eve)]
    await cast.bot.client.join(joined)
    for room in (joined, invited):
        await ann.say(room, "from before the first start")
    async with serving(echo, cast.account(), store=tmp_path):
        unwanted_too = await eve.create_room()
        for room in (unwanted, unwanted_too):
            await eventually(lambda room=room: eve.sees_bot_as(room, "leave"))
        for room in (joined, invited):
            await ann.say(room, "new")
            assert bodies(await ann.answers(room, 1)) == ["re: new"]


async def test_a_new_room_is_read_from_the_invitation_on(cast, tmp_path):
    ann = cast.ann
    async with serving(echo, cast.account(), store=tmp_path):
        pass
    room = await ann.create_room(with_bot=False)
    await ann.say(room, "before the invitation")
    await ann.client.room_invite(room, cast.bot_id)
    await ann.say(room, "while the bot was away")
    async with serving(echo, cast.account(), store=tmp_path):
        await ann.answers(room, 1)
        await cast.bot.client.set_displayname("A new name is not a new join")
        await ann.say(room, "now")
        assert bodies(await ann.answers(room, 2)) == ["re: while the bot was away", "re: now"]


async def test_a_new_rooms_messages_are_judged_by_who_was_there_at_the_time(cast, tmp_path):
    async with serving(echo, cast.account(), store=tmp_path):
        pass
    room = await cast.ann.create_room(cast.bo)
    await cast.ann.say(room, "Bo, lunch?")
    await cast.bo.client.room_leave(room)
    await cast.ann.say(room, "just us")
    async with serving(echo, cast.account(), store=tmp_path):
        assert bodies(await cast.ann.answers(room, 1)) == ["re: just us"]


async def test_a_reply_to_an_impossible_event_blocks_nothing(cast, tmp_path):
    async with serving(echo, cast.account(), store=tmp_path):
        room = await cast.ann.room_with_bot()
        for number, parent in enumerate(["$" + "a" * 20_000, "$unknown", "..", "$a/../b"]):
            await cast.ann.say(room, str(number), reply_to=parent)
        assert bodies(await cast.ann.answers(room, 4)) == ["re: 0", "re: 1", "re: 2", "re: 3"]
