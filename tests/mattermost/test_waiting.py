"""Questions, reactions, mentions and follow-ups."""

import asyncio
import time

import pytest

from tests.mattermost.people import messages
from tests.support.agents import echo, texts
from tests.support.asking import Asker, said
from tests.support.running import serving
from tests.support.waiting import eventually
from threadwise import File, React
from threadwise.adapters.mattermost.emoji_names import emoji_named, names_of
from threadwise.domain.conversation import commands
from threadwise.domain.mattermost.rules import SUPERSEDED


async def has_said(cast, channel, text):
    async def found():
        posts = await cast.bot.posts(channel)
        return any(text in message for message in messages(posts)) and posts

    return await eventually(found)


@pytest.mark.parametrize("how", ["No.", ":+1_medium_dark_skin_tone", ":two"])
async def test_only_the_one_named_decides_by_text_or_reaction(cast, tmp_path, how):
    asker, channel = Asker(who=[f"@{cast.bo.username.upper()}"]), await cast.channel()
    async with serving(asker.agent, cast.account(), store=tmp_path):
        root = await cast.ann.say(channel, f"{cast.at} deploy")
        (question,) = await cast.bot.has_posted(channel, 1)
        await cast.cy.react(question["id"], "+1")
        await cast.ann.react(question["id"], "white_check_mark")
        await has_said(cast, channel, commands.MAY_NOT_DECIDE)
        if how.startswith(":"):
            await cast.bo.react(question["id"], how[1:])
        else:
            await cast.bo.say(channel, how, root)
        await has_said(cast, channel, "chosen")
        posts = await has_said(cast, channel, f"{cast.bo.username} chose")
    assert f"For @{cast.bo.username} to decide." in question["message"]
    assert (posts[0]["id"], [post["root_id"] for post in posts]) == (question["id"], [root] * 3)
    assert asker.choices == [("yes" if "+1" in how else "no", cast.bo.id)]


async def test_a_bot_decides_nothing_by_a_reaction(cast, stand_in, tmp_path):
    other = await cast.person(stand_in.add_user("other", bot=True).token)
    asker, channel = Asker(who=["*"]), await cast.ann.channel_with(cast.bot, other)
    async with serving(asker.agent, cast.account(allow=["*"]), store=tmp_path):
        await cast.ann.say(channel, f"{cast.at} deploy")
        (question,) = await cast.bot.has_posted(channel, 1)
        await other.react(question["id"], "+1")
        await cast.ann.react(question["id"], "-1")
        await has_said(cast, channel, "chosen")
    assert asker.choices == [("no", cast.ann.id)]


async def test_an_unknown_person_fails_the_turn(cast, tmp_path, caplog):
    asker, channel = Asker(who=["*", cast.bo.id, "nobody"]), await cast.channel()
    async with serving(asker.agent, cast.account(), store=tmp_path):
        await cast.ann.say(channel, f"{cast.at} deploy")
        assert messages(await cast.bot.has_posted(channel, 1)) == [commands.FAILED]
    assert "'nobody', who is unknown" in caplog.text


async def test_what_is_answered_while_the_gateway_is_down_counts_by_when_it_was_given(
    cast, tmp_path
):
    ann, asker = cast.ann, Asker(expires_seconds=2)
    channels = [await cast.channel() for _ in range(3)]
    async with serving(asker.agent, cast.account(), store=tmp_path):
        for channel in channels:
            await ann.say(channel, f"{cast.at} deploy")
        posts = [(await cast.bot.has_posted(channel, 1))[0] for channel in channels]
    shown_at = time.time()
    await ann.react(posts[0]["id"], "+1")
    await ann.say(channels[1], "no", posts[1]["root_id"])
    await asyncio.sleep(0.002)  # the server counts in milliseconds
    await ann.react(posts[1]["id"], "+1")
    await asker.expiry(shown_at)
    await ann.react(posts[2]["id"], "+1")
    async with serving(asker.agent, cast.account(), store=tmp_path):
        answers = [(await cast.bot.has_posted(channel, 2))[1] for channel in channels]
    assert messages(answers) == ["chosen: yes", "chosen: no", "chosen: None"]


async def test_what_waits_at_a_start_runs_as_it_was_changed_meanwhile(cast, tmp_path):
    ann, asker, account = cast.ann, Asker(), cast.account(gather_seconds=1)
    channels = [await cast.channel() for _ in range(5)]
    async with serving(asker.agent, account, store=tmp_path):
        posts = [await ann.say(channel, f"{cast.at} restart production") for channel in channels]
        await ann.say(channels[0], f"{cast.at} !help")
        await has_said(cast, channels[0], "Write to me")
    for post in posts[:3]:
        await ann.call("DELETE", f"posts/{post}")
    await ann.say(channels[3], "!stop", posts[3])
    await ann.call("PUT", f"posts/{posts[4]}/patch", {"message": f"{cast.at} restart staging"})
    await asyncio.sleep(1)  # until they are due
    async with serving(asker.agent, account, store=tmp_path):
        await has_said(cast, channels[4], "re: restart")
        await has_said(cast, channels[3], commands.STOPPED)
    assert texts(turn.message for turn in asker.turns) == ["restart staging"]


async def test_a_reaction_is_found_in_a_channel_that_has_long_been_quiet(
    cast, stand_in, tmp_path, monkeypatch
):
    monkeypatch.setattr("threadwise.adapters.mattermost.listener.OVERLAP_MS", 0)
    asker, quiet, busy = Asker(), await cast.channel(), await cast.channel()
    async with serving(asker.agent, cast.account(ping_seconds=0.3), store=tmp_path):
        await cast.ann.say(quiet, f"{cast.at} deploy")
        (question,) = await cast.bot.has_posted(quiet, 1)
        await cast.ann.say(busy, f"{cast.at} hello")
        await cast.bot.has_posted(busy, 1)
        stand_in.log_sockets_out()
        await cast.ann.react(question["id"], "x")
        await has_said(cast, quiet, "chosen: no")


async def test_reactions_are_context_until_taken_back(cast, tmp_path):
    ann, asker, channel = cast.ann, Asker(), await cast.channel()
    async with serving(asker.agent, cast.account(), store=tmp_path):
        root = await ann.say(channel, f"{cast.at} one")
        (answer,) = await cast.bot.has_posted(channel, 1)
        for name in ("-1", "tada"):
            await ann.react(answer["id"], name)
            await ann.call("DELETE", f"users/{ann.id}/posts/{answer['id']}/reactions/{name}")
        await ann.react(answer["id"], "tada")
        await ann.react(root, "eyes")
        await ann.say(channel, "two", root)
        await cast.bot.has_posted(channel, 2)
    async with serving(asker.agent, cast.account(), store=tmp_path):
        await ann.say(channel, "three", root)
        await asker.turn("three")
    contexts = [[(line.kind, line.text) for line in turn.context] for turn in asker.turns]
    assert contexts == [[], [("reaction", "🎉")], []]


async def test_the_bot_reacts_once_and_a_refusal_leaves_the_answer_whole(cast, stand_in, tmp_path):
    async def agent(turn):
        for emoji in ("👀", "🦄", "é", "🤔"):
            yield React(emoji)
        yield await echo(turn)

    channel = await cast.channel()
    stand_in.know_only_emoji("eyes", "thinking_face")
    stand_in.lose_responses("POST", "/reactions")
    async with serving(agent, cast.account(), store=tmp_path):
        root = await cast.ann.say(channel, f"{cast.at} hi")
        assert messages(await cast.bot.has_posted(channel, 1)) == ["re: hi"]
    reactions = await cast.ann.call("GET", f"posts/{root}/reactions")
    assert [each["emoji_name"] for each in reactions] == ["eyes", "thinking_face"]


@pytest.mark.parametrize("has_a_reply", [False, True])
async def test_a_name_that_comes_late_in_a_streamed_answer_notifies(cast, tmp_path, has_a_reply):
    channel, go = await cast.channel(), asyncio.Event()
    rest = f"Over to @{cast.bo.username}, not @channel."

    async def agent(turn):
        yield "Looking. "
        await go.wait()
        yield rest

    account = cast.account(auto_thread=False)
    headers = {"Authorization": f"Bearer {cast.bo.token}"}
    async with (
        serving(agent, account, store=tmp_path),
        cast.http.ws_connect("websocket", headers=headers) as socket,
    ):
        await cast.ann.say(channel, f"{cast.at} go")
        (first,) = await cast.bot.has_posted(channel, 1)
        if has_a_reply:
            await cast.cy.say(channel, "mine", first["id"])
        go.set()
        async with asyncio.timeout(30):
            while "mentions" not in (await socket.receive_json())["data"]:
                pass
    whole = "Looking. " + rest.replace("@channel", "@\u200bchannel")
    assert messages(await cast.bot.posts(channel)) == [*[SUPERSEDED] * has_a_reply, whole]
    assert messages(await cast.cy.posts(channel)) == ["mine"] * has_a_reply


async def test_follow_ups_are_gathered_edited_and_deleted(cast, tmp_path):
    ann, asker, channel = cast.ann, Asker(), await cast.channel()
    async with serving(asker.agent, cast.account(gather_seconds=1), store=tmp_path):
        await ann.say(channel, "", files=[File("graph.png", b"png")])
        root = await ann.say(channel, f"{cast.at} what is this?")
        await ann.say(channel, "be brief")
        burst = await asker.turn("what is this?\nbe brief")
        held = await ann.say(channel, "hold", root)
        await asker.turn("hold")
        waiting = await ann.say(channel, "restart production", root)
        await ann.call("PUT", f"posts/{waiting}/patch", {"message": "restart staging"})
        await ann.call("DELETE", f"posts/{held}")
        await ann.say(channel, f"{cast.at} !help")
        await has_said(cast, channel, "Write to me")
        asker.go.set()
        await has_said(cast, channel, "re: restart")
    assert [file.data for file in burst.message.files] == [b"png"]
    assert texts(turn.message for turn in asker.turns[1:]) == ["hold", "restart staging"]
    assert len(said(asker.turns[-1])) == 1
    assert "hold" not in said(asker.turns[-1])


@pytest.mark.parametrize(
    ("name", "emoji"),
    [
        ("+1", "👍"),
        ("-1", "👎"),
        ("+1_medium_light_skin_tone", "👍🏼"),
        ("point_up_dark_skin_tone", "☝🏿"),
        ("one", "1️⃣"),
        ("keycap_ten", "🔟"),
        ("x", "❌"),
        ("heart", "❤️"),
        ("dog", "🐶"),
        ("large_green_circle", "🟢"),
        ("man-shrugging", "🤷‍♂️"),
        ("flag-se", "🇸🇪"),
    ],
)
def test_emoji_and_their_names(name, emoji):
    assert emoji_named(name) == emoji
    assert name in names_of(emoji)


def test_a_custom_emoji_keeps_its_name():
    assert emoji_named("party-parrot") == ":party-parrot:"
