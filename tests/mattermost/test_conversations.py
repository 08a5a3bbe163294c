import asyncio

import pytest

from tests.mattermost.people import messages
from tests.support.agents import echo
from tests.support.running import serving
from tests.support.waiting import eventually
from threadwise import File, UnknownTarget


async def recall(turn):
    said = [entry.text for entry in turn.history if entry.role == "user"]
    return " ".join(
        [*(f"{line.sender_name}:{line.text}" for line in turn.context), *said, turn.message.text]
    )


def placed(posts):
    return [(post["root_id"], post["message"]) for post in posts]


async def test_a_mention_and_its_follow_up_share_a_session_and_two_posts_do_not(cast, tmp_path):
    channel = await cast.channel(kind="P")
    await cast.ann.say(channel, f"{cast.at} from before the first start")
    async with serving(recall, cast.account(), store=tmp_path):
        first = await cast.ann.say(channel, f"{cast.at} one")
        await cast.bot.has_posted(channel, 1)
        second = await cast.ann.say(channel, f"{cast.at} two")
        await cast.bot.has_posted(channel, 2)
    await cast.bo.say(channel, "more", first)
    async with serving(recall, cast.account(), store=tmp_path):
        posts = await cast.bot.has_posted(channel, 3)
    assert placed(posts) == [(first, "one"), (second, "two"), (first, "one more")]


async def test_a_direct_chat_stays_one_flat_session(cast, tmp_path):
    async with serving(recall, cast.account(), store=tmp_path):
        chat = await cast.ann.direct_chat_with(cast.bot)
        for text in ("one", "two", " /reset", "three"):
            await cast.ann.say(chat, text)
        posts = await cast.bot.has_posted(chat, 4)
    assert placed(posts) == [
        ("", "one"),
        ("", "one two"),
        ("", "I have forgotten this conversation."),
        ("", "three"),
    ]


async def test_a_slow_answer_stays_in_its_thread_and_shows_typing_there(cast, tmp_path):
    go_on = asyncio.Event()

    async def agent(turn):
        if turn.message.text == "slow":
            await go_on.wait()
        return turn.message.text

    channel = await cast.channel()
    headers = {"Authorization": f"Bearer {cast.ann.token}"}
    async with (
        serving(agent, cast.account(), store=tmp_path),
        cast.http.ws_connect("websocket", headers=headers) as socket,
    ):
        slow = await cast.ann.say(channel, f"{cast.at} slow")
        busy = await cast.bo.say(channel, f"{cast.at} busy")
        await cast.bo.say(channel, "still busy", busy)
        await cast.bot.has_posted(channel, 2)
        while (event := await socket.receive_json()).get("event") != "typing":
            pass
        go_on.set()
        posts = await cast.bot.has_posted(channel, 3)
    assert event["data"]["parent_id"] == slow
    assert placed(posts) == [(busy, "busy"), (busy, "still busy"), (slow, "slow")]


async def test_ambient_talk_reaches_the_agent_with_its_edits_and_a_strangers_never_does(
    cast, tmp_path
):
    ann, bo, channel = cast.ann, cast.bo, await cast.channel()
    account = cast.account(ambient_channels=[channel], allow=[ann.id, bo.id])
    async with serving(recall, account, store=tmp_path):
        live, offline, regret = [await ann.say(channel, text) for text in ("typo", "typo", "oops")]
        await cast.cy.say(channel, "unwanted")
        await ann.call("PUT", f"posts/{live}/patch", {"message": "one"})
        doomed = await ann.say(channel, "doomed")
        await bo.say(channel, "goes with its root", doomed)
        await ann.call("DELETE", f"posts/{doomed}")
        await bo.say(channel, f"{cast.at} first?")
        await cast.bot.has_posted(channel, 1)
    await ann.call("PUT", f"posts/{offline}/patch", {"message": "two"})
    await ann.call("DELETE", f"posts/{regret}")
    await bo.say(channel, "three")
    async with serving(recall, account, store=tmp_path):
        await bo.say(channel, f"{cast.at} second?")
        first, second = messages(await cast.bot.has_posted(channel, 2))
    assert first == f"{ann.username}:one {ann.username}:typo {ann.username}:oops first?"
    assert second == f"{ann.username}:one {ann.username}:two {bo.username}:three second?"
    assert not any(b"unwanted" in path.read_bytes() for path in tmp_path.iterdir())


async def test_mentioned_in_a_thread_the_bot_reads_it_first(cast, tmp_path):
    channel = await cast.channel()
    root = await cast.ann.say(channel, "root")
    await cast.cy.say(channel, "stranger", root)
    await cast.bo.say(channel, "reply", root)
    async with serving(recall, cast.account(), store=tmp_path):
        await cast.ann.say(channel, f"{cast.at} so?", root)
        await cast.ann.say(channel, "and?", root)
        posts = await cast.bot.has_posted(channel, 2)
    assert messages(posts) == [f"{cast.ann.username}:root {cast.bo.username}:reply so?", "so? and?"]


async def test_an_edit_that_adds_the_mention_runs_once(cast, tmp_path):
    channel = await cast.channel()
    async with serving(echo, cast.account(), store=tmp_path):
        post = await cast.ann.say(channel, "hi")
        for text in ("hi", "hi again"):
            await cast.ann.call("PUT", f"posts/{post}/patch", {"message": f"{cast.at} {text}"})
            await cast.bot.has_posted(channel, 1)  # until its turn starts, an edit would amend it
        await cast.ann.say(channel, "@all last", post)
        assert messages(await cast.bot.has_posted(channel, 2)) == ["re: hi", "re: @\u200ball last"]


async def test_files_go_both_ways_also_more_than_ten(cast, tmp_path):
    async def agent(turn):
        (given,) = turn.message.files
        for n in range(12):
            yield File(f"{n} é {given.name}", given.data, given.media_type)

    async with serving(agent, cast.account(), store=tmp_path):
        chat = await cast.ann.direct_chat_with(cast.bot)
        await cast.ann.say(chat, "", files=[File("a.bin", b"\0\1")])
        posts = await cast.bot.has_posted(chat, 2)
    files = [file for post in posts for file in post["metadata"]["files"]]
    assert sorted(file["name"] for file in files) == sorted(f"{n} é a.bin" for n in range(12))
    assert await cast.ann.call("GET", f"files/{files[-1]['id']}") == b"\0\1"


async def test_a_deleted_root_loses_no_answer(cast, tmp_path):
    asked, deleted = asyncio.Event(), asyncio.Event()

    async def agent(turn):
        asked.set()
        await deleted.wait()
        return "the answer"

    channel = await cast.channel()
    async with serving(agent, cast.account(), store=tmp_path):
        root = await cast.ann.say(channel, cast.at)
        await asked.wait()
        await cast.ann.call("DELETE", f"posts/{root}")
        deleted.set()
        posts = await cast.bot.has_posted(channel, 1)
    assert placed(posts) == [
        ("", "*The thread for this answer is no longer available.*\n\nthe answer")
    ]


async def test_a_scheduled_send_finds_the_true_root_and_its_replies_reach_the_bot(cast, tmp_path):
    channel = await cast.channel()
    root, elsewhere = await cast.ann.say(channel, "root"), await cast.ann.say(channel, "elsewhere")
    reply = await cast.cy.say(channel, "reply", root)
    async with serving(recall, cast.account(), store=tmp_path) as gateway:
        for n, target in enumerate(
            [
                {"thread": root},
                {"thread": reply},
                {"reply_to": reply},
                {"thread": root, "reply_to": elsewhere},
            ]
        ):
            await gateway.send(str(n), **target)
            await cast.bot.has_posted(channel, n + 1)
        await cast.bo.say(channel, "what?", root)
        posts = await cast.bot.has_posted(channel, 5)
        for target in ({"thread": "z" * 26}, {"to": "z" * 26}, {"to": "town-square"}):
            with pytest.raises(UnknownTarget):
                await gateway.send("lost", **target)
    assert {post["root_id"] for post in posts} == {root}
    assert posts[-1]["message"].endswith(f"{cast.bot.username}:3 what?")


async def test_a_stale_reply_to_is_never_looked_up(cast, stand_in, tmp_path):
    channel = await cast.channel()
    root, stale = await cast.ann.say(channel, "root"), await cast.ann.say(channel, "stale")
    async with serving(echo, cast.account(), store=tmp_path) as gateway:
        await gateway.send("hi", thread=root, reply_to=stale)
        await cast.bot.has_posted(channel, 1)
    assert [path for _, _, path, _ in stand_in.requests if root in path or stale in path] == [
        f"/posts/{root}"
    ]


@pytest.mark.parametrize(("allow_bots", "posts"), [([], 1), (["*"], 4)])
async def test_two_threadwise_bots_do_not_loop(cast, stand_in, tmp_path, caplog, allow_bots, posts):
    caplog.set_level("INFO", "threadwise")

    async def pester(turn):
        return "@bot @rival what do you say?"

    rival = await cast.person(stand_in.add_user("rival", bot=True).token)
    channel = await cast.ann.channel_with(cast.bot, rival)
    settings = {"allow": ["*"], "allow_bots": allow_bots, "max_bot_turns": 3}
    async with (
        serving(pester, cast.account(**settings), store=tmp_path / "a"),
        serving(pester, cast.account(**settings, token=rival.token), store=tmp_path / "b"),
    ):
        await cast.ann.say(channel, "@bot @rival go")
        await eventually(lambda: caplog.text.count("reason=bot_") == 2)
    assert [len(await bot.posts(channel)) for bot in (cast.bot, rival)] == [posts, posts]


async def test_a_webhook_does_not_inherit_its_owners_rights(cast, stand_in, tmp_path):
    channel = await cast.channel()
    async with serving(echo, cast.account(), store=tmp_path):
        root = await cast.ann.say(channel, "@bot one")
        await cast.http.post(
            stand_in.add_webhook(cast.users[1], channel),
            json={"text": "@bot hook", "username": "ann"},
        )
        await cast.ann.say(channel, "two", root)
        assert messages(await cast.bot.has_posted(channel, 2)) == ["re: one", "re: two"]


async def test_a_bot_that_is_renamed_while_it_runs_hears_its_new_name(cast, stand_in, tmp_path):
    channel = await cast.channel()
    async with serving(echo, cast.account(), store=tmp_path):
        await cast.ann.say(channel, "@bot one")
        await cast.bot.has_posted(channel, 1)
        await cast.bot.call("PUT", "users/me/patch", {"username": "desk"})
        await cast.bo.call("PUT", "users/me/patch", {"username": "bot"})
        await cast.ann.say(channel, "@bot is somebody else now")
        await cast.ann.say(channel, "@desk two")
        assert messages(await cast.bot.has_posted(channel, 2)) == ["re: one", "re: two"]


async def test_a_ghost_that_repeats_answers_is_left_alone_in_the_end(cast, tmp_path):
    channel = await cast.channel()
    async with serving(echo, cast.account(max_bot_turns=2), store=tmp_path):
        root = await cast.ann.say(channel, f"{cast.at} hi")
        for count in (1, 2, 3):
            answer = messages(await cast.bot.has_posted(channel, count))[-1]
            await cast.bo.say(channel, f"<bot> {answer}", root)
        await cast.ann.say(channel, "still there?", root)
        assert messages(await cast.bot.has_posted(channel, 4))[3] == "re: still there?"
