"""Against the stand-in only."""

import asyncio
from contextlib import aclosing

import pytest

from tests.mattermost.people import messages, stand_in_cast
from tests.support.agents import echo
from tests.support.running import serving
from tests.support.waiting import eventually
from threadwise import File, Gateway
from threadwise.adapters.clock import SystemClock
from threadwise.ports.transport import AccountRefused
from threadwise.testing.servers.mail import Certificates
from threadwise.testing.servers.mattermost import MattermostStandIn


@pytest.mark.parametrize("fault", ["drop_sockets", "silence_sockets", "restart"])
async def test_nothing_is_lost_or_doubled_when_the_socket_fails(cast, stand_in, tmp_path, fault):
    async with serving(echo, cast.account(ping_seconds=0.3), store=tmp_path):
        chat = await cast.ann.direct_chat_with(cast.bot)
        await cast.ann.say(chat, "one")
        await cast.bot.has_posted(chat, 1)
        await stand_in.restart() if fault == "restart" else getattr(stand_in, fault)()
        await cast.ann.say(chat, "two")
        await cast.bot.has_posted(chat, 2)
        await cast.ann.say(chat, "three")
        assert messages(await cast.bot.has_posted(chat, 3)) == ["re: one", "re: two", "re: three"]


@pytest.mark.parametrize("breaks_unnoticed", [False, True])
async def test_what_a_logged_out_socket_missed_is_caught_up(
    cast, stand_in, tmp_path, caplog, breaks_unnoticed
):
    account = cast.account(ping_seconds=300 if breaks_unnoticed else 0.3)
    async with serving(echo, account, store=tmp_path):
        chat = await cast.ann.direct_chat_with(cast.bot)
        stand_in.log_sockets_out()
        await cast.ann.say(chat, "unheard")
        if breaks_unnoticed:
            stand_in.drop_sockets()
        await cast.bot.has_posted(chat, 1)
        await cast.ann.say(chat, "heard")
        assert messages(await cast.bot.has_posted(chat, 2)) == ["re: unheard", "re: heard"]
    assert breaks_unnoticed or "logged the websocket out" in caplog.text


async def test_a_resumed_socket_replays_before_the_catch_up_and_spares_quiet_channels(
    cast, stand_in, tmp_path
):
    def was_read(channel):
        return (cast.bot.id, "GET", f"/channels/{channel}/posts", 200) in stand_in.requests

    quiet = await cast.channel()
    async with serving(echo, cast.account(), store=tmp_path):
        chat = await cast.ann.direct_chat_with(cast.bot)
        stand_in.drop_sockets()
        regretted = await cast.ann.say(chat, "regretted")
        await cast.ann.call("DELETE", f"posts/{regretted}")
        await cast.ann.say(chat, "meant")
        await eventually(lambda: was_read(chat))
        assert messages(await cast.bot.has_posted(chat, 1)) == ["re: meant"]
    assert not was_read(quiet)


async def test_a_socket_that_ends_right_after_its_hello_is_not_resumed_at_0(cast, stand_in):
    """The server would replay nothing, and send no hello."""
    chat = await cast.ann.direct_chat_with(cast.bot)
    transport = cast.account().transport(None, SystemClock())
    try:
        await transport.connect()
        async with aclosing(transport.receive(None)) as batches:
            await anext(batches)
            cursor = (await anext(batches)).cursor
            await cast.ann.say(chat, "written, but never read")
        stand_in.drop_sockets()
        async with aclosing(transport.receive(cursor)) as batches:
            (event,) = (await anext(batches)).events
    finally:
        await transport.close()
    assert event.post["message"] == "written, but never read"


async def test_a_gap_of_over_1000_posts_and_a_new_direct_chat_are_caught_up(
    cast, stand_in, tmp_path
):
    channel = await cast.channel()
    async with serving(echo, cast.account(), store=tmp_path):
        pass
    for n in range(1300):
        await cast.ann.say(channel, f"@bot {n}" if n % 10 == 0 else "chatter")
    chat = await cast.bo.direct_chat_with(cast.bot)
    await cast.bo.say(chat, "hello")
    for _ in range(2):
        async with serving(echo, cast.account(), store=tmp_path):
            await cast.bot.has_posted(channel, 130)
            await cast.bot.has_posted(chat, 1)
    assert sorted(messages(await cast.bot.posts(channel))) == sorted(
        f"re: {n}" for n in range(0, 1300, 10)
    )
    assert messages(await cast.bot.posts(chat)) == ["re: hello"]


@pytest.mark.parametrize("restarts", [False, True])
async def test_an_accepted_post_whose_response_was_lost_is_not_doubled(
    cast, stand_in, tmp_path, caplog, restarts
):
    channel = await cast.channel()
    async with serving(echo, cast.account(), store=tmp_path):
        stand_in.lose_responses("POST", "/posts")
        root = await cast.ann.say(channel, "@bot one")
        await eventually(lambda: "outcome=unknown" in caplog.text)
        if restarts:
            await stand_in.restart()
        await cast.ann.say(channel, "two", root)
        posts = await cast.bot.has_posted(channel, 2)
    assert [(post["root_id"], post["message"]) for post in posts] == [
        (root, "re: one"),
        (root, "re: two"),
    ]


async def test_a_rate_limit_is_waited_out_and_a_refused_file_is_reported(cast, stand_in, tmp_path):
    async def agent(turn):
        yield "here"
        for name, size in [("a", 1), ("huge", 2000), ("b", 1)]:
            yield File(name, bytes(size))

    async with serving(agent, cast.account(), store=tmp_path):
        chat = await cast.ann.direct_chat_with(cast.bot)
        stand_in.rate_limit(3, 2)
        await cast.ann.say(chat, "go")
        await eventually(
            lambda: [r[1:] for r in stand_in.requests].count(("POST", "/posts", 201)) == 4
        )
        stand_in.rate_limit(None, None)
    text, files, notice = await cast.bot.posts(chat)
    assert 429 in [status for *_, status in stand_in.requests]
    assert (text["message"], len(files["file_ids"]), notice["message"]) == (
        "here",
        2,
        "The server refused to take: huge",
    )


async def test_a_sub_path_a_private_ca_and_the_servers_own_length_limit(tmp_path):
    certificates = Certificates(tmp_path)

    async def agent(turn):
        return "wörd " * 1000

    async with (
        MattermostStandIn(
            sub_path="/chat", tls=certificates.for_server, max_post_size=4000
        ) as server,
        stand_in_cast(server, tls=certificates.for_client) as cast,
        serving(agent, cast.account(ca_file=certificates.ca_file), store=tmp_path / "state"),
    ):
        chat = await cast.ann.direct_chat_with(cast.bot)
        await cast.ann.say(chat, "go")
        assert [len(text.split()) for text in messages(await cast.bot.has_posted(chat, 2))] == [
            800,
            200,
        ]


async def test_a_revoked_token_is_noticed_and_refused_at_the_next_start(
    cast, stand_in, tmp_path, caplog
):
    async with serving(echo, cast.account(ping_seconds=0.2), store=tmp_path):
        stand_in.revoke(cast.users[0])
        await eventually(lambda: "the server refused the token" in caplog.text)
    with pytest.raises(AccountRefused, match="refused the token"):
        await asyncio.wait_for(
            Gateway(agent=echo, accounts=[cast.account()], store=tmp_path).serve(), 30
        )
    assert cast.bot.token not in caplog.text


async def test_a_bot_that_is_in_no_channel_yet_starts(cast, stand_in, tmp_path):
    newcomer = await cast.person(stand_in.add_user("new", bot=True).token)
    async with serving(echo, cast.account(token=newcomer.token), store=tmp_path):
        chat = await cast.ann.direct_chat_with(newcomer)
        await cast.ann.say(chat, "hi")
        assert messages(await newcomer.has_posted(chat, 1)) == ["re: hi"]
