from tests.matrix.people import bodies
from tests.support.running import serving
from tests.support.waiting import eventually


async def tell(turn):
    return (
        "; ".join(f"{line.kind} {line.sender_name}: {line.text}" for line in turn.context)
        or "nothing"
    )


async def edit(person, room, event_id, text, **mentions):
    new = {"msgtype": "m.text", "body": text, "m.mentions": mentions}
    await person.say(
        room,
        f"* {text}",
        **{"m.new_content": new, "m.relates_to": {"rel_type": "m.replace", "event_id": event_id}},
    )


async def test_ambient_talk_reaches_the_agent_and_a_strangers_never_does(cast, tmp_path):
    ann, bo, cy, eve = cast.ann, cast.bo, await cast.person("cy"), await cast.person("eve")
    room = await ann.create_room(bo, cy, eve)
    await cast.bot.client.join(room)
    async with serving(
        tell, cast.account(ambient_channels=[room], allow=[ann.id, bo.id, cy.id]), store=tmp_path
    ):
        typo = await ann.say(room, "at two")
        await eve.say(room, "unwanted")
        await bo.say(room, "fine")
        await bo.client.room_redact(room, await bo.say(room, "oops"))
        await edit(ann, room, typo, "at three")
        await edit(bo, room, typo, "forged")
        await cy.say(room, "when?", mention=True)
        assert bodies(await cy.answers(room, 1)) == ["ambient Ann: at three; ambient Bo: fine"]
    assert not any(b"unwanted" in path.read_bytes() for path in tmp_path.iterdir())


async def test_a_threads_history_and_the_quoted_parent_are_fetched_as_edited(cast, tmp_path):
    ann, bo, eve = cast.ann, cast.bo, await cast.person("eve")
    async with serving(tell, cast.account(), store=tmp_path):
        room = await ann.room_with_bot(bo, eve)
        root = await ann.say(room, "root")
        await eve.say(room, "stranger", thread=root)
        reply = await bo.say(room, "typo", thread=root)
        await edit(bo, room, reply, "reply")
        await ann.say(room, "this?", mention=True, thread=root, reply_to=reply)
        await bo.say(room, "no mention", thread=root)
        assert bodies(await ann.answers(room, 2)) == [
            "thread Ann: root; thread Bo: reply; quote Bo: reply",
            "nothing",
        ]


async def test_two_threadwise_bots_do_not_answer_each_other(cast, tmp_path, caplog):
    caplog.set_level("INFO", "threadwise")
    rival = cast.account(
        allow=["*"],
        user_id=cast.bo.id,
        access_token=cast.bo.client.access_token,
        require_mention=False,
    )
    async with (
        serving(tell, cast.account(allow=["*"], require_mention=False), store=tmp_path / "a"),
        serving(tell, rival, store=tmp_path / "b"),
    ):
        room = await cast.ann.room_with_bot(cast.bo)
        await cast.ann.say(room, "go")
        await eventually(lambda: caplog.text.count("reason=bot_not_allowed") == 2)
    assert len(await cast.ann.from_bot(room)) == 1
