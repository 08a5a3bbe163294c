"""Questions, reactions, mentions and follow-ups, in a plain and in an encrypted room."""

import time
from uuid import uuid4

import pytest

from tests.matrix.people import bodies, relation
from tests.matrix.stage import gated
from tests.support.agents import echo, texts
from tests.support.asking import Asker, said
from tests.support.running import serving
from tests.support.waiting import eventually
from threadwise import File, MatrixAccount, React
from threadwise.domain.conversation import commands
from threadwise.domain.matrix.events import AUTOMATED
from threadwise.domain.matrix.mentions import named

UNLIMITED = {"rate_limit_per_second": 0}
plain_is_slow = pytest.mark.parametrize(
    "stage", [pytest.param("plain", marks=pytest.mark.slow), "encrypted"], indirect=True
)


def notified(events):
    return [user for e in events for user in e["content"].get("m.mentions", {}).get("user_ids", [])]


async def has_said(stage, text):
    """The bot's events, once the text is part of one."""

    async def found():
        events = await stage.ann.from_bot(stage.room)
        return any(text in str(event["content"]) for event in events) and events

    return await eventually(found)


async def react_encrypted(person, room, event_id, emoji):
    """As some clients do. matrix-nio would send it in the clear."""
    await person.say(room, "(this shares a key)")
    relates_to = {"rel_type": "m.annotation", "event_id": event_id, "key": emoji}
    kind, content = person.client.encrypt(room, "m.reaction", {"m.relates_to": relates_to})
    path = f"/_matrix/client/v3/rooms/{room}/send/{kind}/{uuid4().hex}"
    headers = {"Authorization": f"Bearer {person.client.access_token}"}
    async with person.client.client_session.put(
        person.client.homeserver + path, json=content, headers=headers
    ) as response:
        assert response.ok
        assert kind == "m.room.encrypted"


async def test_the_one_named_is_notified_once_and_alone_decides_by_text_or_reaction(stage):
    ann, bo = stage.ann, stage.bo
    asker = Asker(who=[bo.id])
    async with stage.bot(asker.agent, **UNLIMITED):
        root = await ann.say(stage.room, "deploy", mention=True)
        (question,) = await stage.shown(1)
        await ann.react(stage.room, question["event_id"], "👍")
        await has_said(stage, commands.MAY_NOT_DECIDE)
        await bo.say(stage.room, "Anna: No.", thread=root, **{"m.mentions": {"user_ids": [ann.id]}})
        await has_said(stage, "chosen: no")
        assert notified(await has_said(stage, "Boris chose **no**")) == [bo.id]

        root = await ann.say(stage.room, "deploy", mention=True)
        question = (await stage.shown(4))[-1]
        react = react_encrypted if stage.encrypted else type(bo).react
        await react(bo, stage.room, question["event_id"], "👍🏽")
        assert relation((await stage.shown(5))[-1])[0] == root
    assert asker.choices == [("no", bo.id), ("yes", bo.id)]


@plain_is_slow
async def test_what_is_answered_while_the_gateway_is_down_counts_by_when_it_was_given(stage):
    ann, asker = stage.ann, Asker(expires_seconds=3)
    async with stage.bot(asker.agent, **UNLIMITED):
        roots = [await ann.say(stage.room, "deploy", mention=True) for _ in range(3)]
        posts = {relation(event)[0]: event["event_id"] for event in await stage.shown(3)}
    shown_at = time.time()
    await ann.react(stage.room, posts[roots[0]], "✅")
    await ann.say(stage.room, "2", thread=roots[1])
    await asker.expiry(shown_at)
    await ann.react(stage.room, posts[roots[2]], "✅")
    async with stage.bot(asker.agent, **UNLIMITED):
        answers = {relation(e)[0]: e["content"]["body"] for e in (await stage.shown(6))[3:]}
    assert [answers[root] for root in roots] == ["chosen: yes", "chosen: no", "chosen: None"]


@plain_is_slow
async def test_reactions_are_context_until_taken_back_and_the_bot_reacts_too(stage):
    ann, turns = stage.ann, []

    async def agent(turn):
        turns.append(turn)
        yield React("👀")
        yield await echo(turn)

    async with stage.bot(agent, **UNLIMITED):
        root = await ann.say(stage.room, "one", mention=True)
        (answer,) = await stage.shown(1)
        await ann.client.room_redact(
            stage.room, await ann.react(stage.room, answer["event_id"], "👎")
        )
        await ann.react(stage.room, answer["event_id"], "🎉")
        await ann.react(stage.room, root, "🙈")
        second = await ann.say(stage.room, "two", thread=root)
        await stage.shown(2)
    assert [[(c.kind, c.text) for c in t.context] for t in turns] == [[], [("reaction", "🎉")]]
    wire = await ann.on_the_wire(stage.room)
    reactions = [event["content"] for event in wire if event["type"] == "m.reaction"]
    assert all(content[AUTOMATED] for content in reactions)
    assert [content["m.relates_to"] for content in reactions] == [
        {"rel_type": "m.annotation", "event_id": each, "key": "👀"} for each in (root, second)
    ]


@plain_is_slow
async def test_members_named_in_a_streamed_answer_are_notified_once(stage):
    (agent, say), ann, bo = gated(), stage.ann, stage.bo
    async with stage.bot(agent, **UNLIMITED):
        await ann.say(stage.room, "go", mention=True)
        say(f"@room `{ann.id}` @nobody:localhost {stage.cast.bot_id} ")
        await stage.shown(1)
        say(f"Over to [Bo](https://matrix.to/#/{bo.id}).")
        await has_said(stage, "Over to")
        say(None)
        events = await has_said(stage, "user_ids")
    assert notified(events) == [bo.id]
    assert events[-1]["content"]["m.new_content"]["m.mentions"] == {"user_ids": [bo.id]}


@plain_is_slow
async def test_follow_ups_are_gathered_edited_and_deleted(stage):
    ann, asker = stage.ann, Asker()
    async with stage.bot(asker.agent, gather_seconds=1, **UNLIMITED):
        await ann.send_file(stage.room, File("graph.png", b"png", "image/png"))
        root = await ann.say(stage.room, "what is this?", mention=True)
        await ann.say(stage.room, "be brief")
        burst = await asker.turn("what is this?\nbe brief")
        held = await ann.say(stage.room, "hold", thread=root)
        await asker.turn("hold")
        waiting = await ann.say(stage.room, "restart production", thread=root)
        await ann.edit(stage.room, waiting, "restart staging")
        await ann.client.room_redact(stage.room, held)
        await ann.say(stage.room, "!help", mention=True)
        await has_said(stage, "Write to me")
        asker.go.set()
        await has_said(stage, "re: restart")
    assert [file.data for file in burst.message.files] == [b"png"]
    assert texts(turn.message for turn in asker.turns[1:]) == ["hold", "restart staging"]
    assert len(said(asker.turns[-1])) == 1
    assert "hold" not in said(asker.turns[-1])


async def test_one_bot_hands_its_whole_streamed_answer_over_to_another(cast, tmp_path):
    (agent, say), other, second = gated(), await cast.person("other"), Asker()
    account = MatrixAccount(
        **cast.table(
            name="other",
            user_id=other.id,
            access_token=other.client.access_token,
            allow_bots=[cast.bot_id],
        )
    )
    room = await cast.ann.create_room(cast.bo, other)
    async with (
        serving(agent, cast.account(**UNLIMITED), store=tmp_path / "one"),
        serving(second.agent, account, store=tmp_path / "two"),
    ):
        await eventually(lambda: cast.ann.sees_bot_as(room, "join"))
        await cast.ann.say(room, "go", mention=True)
        say(f"{other.id} please check ")
        await cast.ann.answers(room, 1)
        say("the disks", None)
        await eventually(lambda: second.turns)
    assert texts(turn.message for turn in second.turns) == ["please check the disks"]


async def test_who_takes_what_allow_takes_and_an_unknown_person_fails_the_turn(
    cast, tmp_path, caplog
):
    asker = Asker(who=["*:localhost", cast.bo.id, "@nobody:localhost"])
    async with serving(asker.agent, cast.account(), store=tmp_path):
        room = await cast.ann.room_with_bot()
        await cast.ann.say(room, "deploy")
        assert bodies(await cast.ann.answers(room, 1)) == [commands.FAILED]
    assert "'@nobody:localhost', who is unknown" in caplog.text


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("ask @bo:x.org, or (@cy:x.org:8448).", {"@bo:x.org", "@cy:x.org:8448"}),
        ("**@bo:x.org** _@cy:x.org_", {"@bo:x.org", "@cy:x.org"}),
        ("[Bo B](https://matrix.to/#/%40bo%3Ax.org) [C](matrix:u/cy:x)", {"@bo:x.org", "@cy:x"}),
        ("`@bo:x.org`\n```\n@bo:x.org\n```\n\n    @bo:x.org", set()),
        ("https://x.org/?u=@bo:x.org me@bo:x.org @room @bo", set()),
    ],
)
def test_whom_an_answer_names(text, ids):
    assert named(text) == ids
