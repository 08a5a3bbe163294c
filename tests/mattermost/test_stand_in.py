"""The Mattermost stand-in, driven by mattermostautodriver.

The driver cannot resume a websocket or authenticate one by header, so those tests use aiohttp's.
"""

import asyncio
import json
import ssl
import time
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from urllib.parse import urlsplit

import aiohttp
import httpx
import pytest
import trustme
from mattermostautodriver import AsyncTypedDriver
from mattermostautodriver.exceptions import MattermostError, TooManyRequests

from threadwise.testing.servers.mattermost import MattermostStandIn, front, sockets

# The driver passes it to aiohttp.
pytestmark = pytest.mark.filterwarnings("ignore:ssl=None is deprecated")

NOBODY = "a" * 26
FORBIDDEN = (403, "api.context.permissions.app_error")
BAD_PARAMETER = (400, "api.context.invalid_body_param.app_error")
BAD_ROOT = (400, "api.post.create_post.root_id.app_error")
NO_POST = (404, "app.post.get.app_error")


class Clock:
    """Every reading is a millisecond later than the last."""

    def __init__(self):
        self.millis = 1_700_000_000_000

    def __call__(self):
        self.millis += 1
        return (self.millis + 0.5) / 1000


class Account(AsyncTypedDriver):
    def __init__(self, server, user):
        port = urlsplit(server.url).port
        options = {"scheme": "http", "url": "127.0.0.1", "port": port, "token": user.token}
        # Loading the CA bundle for a plain connection would take most of each test's time.
        super().__init__(options | {"max_retries": 0, "verify": False})
        self.user, self.id = user, user.id

    def post(self, channel_id, message="", **fields):
        """The driver's create_post has no pending_post_id or type."""
        body = {"channel_id": channel_id, "message": message} | fields
        return self.client.post("/api/v4/posts", options=body)

    async def upload(self, channel_id, name="a.txt", content=b"abc"):
        return (await self.files.upload_file((name, content), channel_id))["file_infos"][0]["id"]


class Team:
    """Ann and the bot share a private channel, `town`. Eve is not in it."""

    async def open(self, stack):
        self.clock = Clock()
        stand_in = MattermostStandIn(now=self.clock, max_file_size=1000)
        self.server = await stack.enter_async_context(stand_in)
        self.http = await stack.enter_async_context(aiohttp.ClientSession())
        for name in ("ann", "eve", "bot"):
            user = self.server.add_user(name, bot=name == "bot")
            account = await stack.enter_async_context(Account(self.server, user))
            await account.login()
            setattr(self, name, account)
        self.town = await self.channel("town", "P")
        await self.ann.channels.add_channel_member(self.town, self.bot.id)

    async def channel(self, name, kind):
        made = await self.ann.channels.create_channel(self.server.team_id, name, name.title(), kind)
        return made["id"]

    async def say(self, count=1, **fields):
        return [(await self.ann.post(self.town, f"m{n}", **fields))["id"] for n in range(count)]

    async def listed(self, **query):
        return await self.bot.posts.get_posts_for_channel(self.town, **query)

    async def socket(self, token=None, **query):
        token = self.bot.user.token if token is None else token
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        url = f"{self.server.url}/api/v4/websocket"
        return await self.http.ws_connect(url, headers=headers, params=query)

    async def connected(self):
        socket = await self.socket()
        return socket, (await frame(socket))["data"]["connection_id"]


@pytest.fixture
async def team():
    async with AsyncExitStack() as stack:
        team = Team()
        await team.open(stack)
        yield team


async def refusal(call):
    with pytest.raises(MattermostError) as caught:
        await call
    return caught.value.status_code, caught.value.error_id


async def frame(socket):
    return await socket.receive_json(timeout=5)


async def ask(socket, action, seq=1, **data):
    await socket.send_json({"seq": seq, "action": action, "data": data})
    return await frame(socket)


async def is_cut(socket):
    return (await socket.receive(timeout=5)).type is aiohttp.WSMsgType.CLOSED


def post_in(event):
    return json.loads(event["data"]["post"])


@asynccontextmanager
async def listening(account):
    """The driver's own websocket, as a function that gives the next frame."""
    frames = asyncio.Queue()

    async def next_frame():
        return json.loads(await asyncio.wait_for(frames.get(), 5))

    task = asyncio.create_task(account.init_websocket(frames.put))
    try:
        hello = await next_frame()
        assert (hello["event"], hello["seq"]) == ("hello", 0)
        assert await next_frame() == {"status": "OK", "seq_reply": 1}
        yield next_frame
    finally:
        account.disconnect()
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


async def test_accounts(team):
    users = team.ann.users
    assert (await users.get_user(team.bot.id))["is_bot"] is True
    assert "is_bot" not in await users.get_user("me")
    assert [u["username"] for u in await users.get_users_by_ids([team.eve.id, NOBODY])] == ["eve"]
    assert [u["id"] for u in await users.get_users_by_usernames(["bot", "x"])] == [team.bot.id]
    assert [t["id"] for t in await team.ann.teams.get_teams_for_user("me")] == [team.server.team_id]
    assert await refusal(users.get_user(NOBODY)) == (404, "app.user.missing_account.const")
    assert await refusal(users.get_user("ann")) == (400, "api.context.invalid_url_param.app_error")
    assert await refusal(users.get_users_by_ids([])) == BAD_PARAMETER
    assert await refusal(team.ann.channels.get_channels_for_user(team.bot.id)) == FORBIDDEN


async def test_unknown_routes_and_methods_are_404(team):
    for call in (team.ann.client.get("/api/v4/nothing"), team.ann.client.put("/api/v4/posts")):
        assert await refusal(call) == (404, "api.context.404.app_error")


async def test_the_limits_are_told_only_to_a_valid_token(team):
    def config():
        return team.bot.client.get("/api/v4/config/client", params={"format": "old"})

    assert (await config())["MaxPostSize"] == "16383"
    assert (await config())["MaxFileSize"] == "1000"
    assert (await refusal(team.bot.client.get("/api/v4/config/client")))[0] == 501
    team.server.revoke(team.bot.user)
    assert "MaxPostSize" not in await config()


async def test_who_may_read_and_write(team):
    square = await team.channel("square", "O")
    [secret] = await team.say()
    eve = team.eve
    assert (await eve.posts.get_posts_for_channel(square))["order"]
    for call in (
        eve.post(square),
        eve.post(NOBODY),
        eve.posts.get_post(secret),
        eve.posts.get_post_thread(secret),
        eve.posts.get_posts_for_channel(team.town),
        eve.channels.get_channel(team.town),
        eve.channels.get_channel_member(square, "me"),
        eve.channels.add_channel_member(team.town, eve.id),
        eve.users.publish_user_typing("me", team.town),
        team.bot.posts.patch_post(secret, message="mine"),
        team.bot.posts.delete_post(secret),
    ):
        assert await refusal(call) == FORBIDDEN
    await eve.channels.add_channel_member(square, eve.id)
    assert (await eve.post(square))["user_id"] == eve.id


async def test_channels_of_each_kind(team):
    ann, bot, eve = team.ann, team.bot, team.eve
    async with listening(bot) as heard:
        direct = await ann.channels.create_direct_channel([ann.id, bot.id])
        assert (await heard())["event"] == "direct_added"
        post = await ann.post(direct["id"], "no name here")
        data = (await heard())["data"]
    assert (data["channel_type"], data["team_id"], data["mentions"]) == ("D", "", f'["{bot.id}"]')
    assert (await bot.channels.create_direct_channel([bot.id, ann.id]))["id"] == direct["id"]
    listed = {c["type"]: c for c in await bot.channels.get_channels_for_user("me")}
    assert listed["D"]["last_post_at"] == post["create_at"]
    assert await refusal(eve.channels.create_direct_channel([ann.id, bot.id])) == FORBIDDEN
    for call in (
        ann.channels.add_channel_member(direct["id"], eve.id),
        team.channel("town", "O"),
    ):
        assert (await refusal(call))[0] == 400


async def test_an_account_without_channels_gets_a_broken_list(team):
    response = await team.eve.client.make_request("get", "/api/v4/users/me/channels")
    assert (response.status_code, response.text[0]) == (200, "[")
    assert json.loads(response.text[1:])["id"] == "app.channel.get_channels.not_found.app_error"


async def test_being_added_to_a_channel(team):
    ann, eve = team.ann, team.eve
    missing = await refusal(ann.channels.get_channel_member(team.town, eve.id))
    assert missing == (404, "app.channel.get_member.missing.app_error")
    async with listening(eve) as heard:
        await ann.channels.add_channel_member(team.town, eve.id)
        assert (await heard())["event"] == "user_added"
        added = await heard()
        assert (post_in(added)["type"], post_in(added)["user_id"]) == (
            "system_add_to_channel",
            ann.id,
        )
        assert (added["data"]["sender_name"], added["data"]["mentions"]) == (
            "System",
            f'["{eve.id}"]',
        )


async def test_what_a_post_is_refused_for(team):
    [root] = await team.say()
    [reply] = await team.say(root_id=root)
    elsewhere = (await team.ann.post(await team.channel("other", "O")))["id"]
    for fields, expected in [
        ({"root_id": reply}, BAD_ROOT),
        ({"root_id": NOBODY}, BAD_ROOT),
        ({"root_id": elsewhere}, (400, "api.post.create_post.channel_root_id.app_error")),
        ({"message": "😀" * 16384}, (400, "model.post.is_valid.message_length.app_error")),
        ({"message": "x" * 300_000}, (413, "api.context.request_body_too_large.app_error")),
        ({"message": 7}, BAD_PARAMETER),
        ({"type": "system_join_channel"}, BAD_PARAMETER),
    ]:
        assert await refusal(team.bot.post(team.town, **fields)) == expected
    longest = await team.bot.posts.create_post(team.town, "😀" * 16383, root_id=root)
    assert longest["props"] == {"from_bot": "true"}


async def test_a_pending_post_id_holds_for_30_seconds_and_until_a_restart(team):
    def send(**fields):
        return team.bot.post(team.town, pending_post_id="key", **fields)

    assert await refusal(send(root_id=NOBODY)) == BAD_ROOT
    first = await send(message="one")
    assert first["pending_post_id"] == "key"
    assert (await team.bot.posts.get_post(first["id"]))["pending_post_id"] == ""
    team.clock.millis += 29_000
    assert (await send(message="two"))["id"] == first["id"]
    assert await team.say(pending_post_id="key") == [first["id"]]
    team.clock.millis += 1_000
    second = await send()
    await team.server.restart()
    third = await send()
    assert len({first["id"], second["id"], third["id"]}) == 3
    await team.bot.posts.delete_post(third["id"])
    assert await refusal(send()) == (500, "api.post.deduplicate_create_post.failed_to_get")


async def test_an_edit_leaves_a_history_row(team):
    post = await team.bot.post(team.town, "one", props={"key": "k"})
    async with listening(team.ann) as heard:
        edited = await team.bot.posts.patch_post(post["id"], message="two")
        event = await heard()
    assert (event["event"], list(event["data"]), post_in(event)) == (
        "post_edited",
        ["post"],
        edited,
    )
    assert edited["edit_at"] > post["create_at"]
    assert edited["props"] == post["props"]
    rows = (await team.listed(since=post["create_at"]))["posts"]
    assert rows.pop(post["id"])["message"] == "two"
    [old] = rows.values()
    assert (old["original_id"], old["delete_at"]) == (post["id"], edited["update_at"])
    assert (await team.bot.channels.get_channel(team.town))["last_post_at"] == edited["update_at"]
    again = await team.bot.posts.patch_post(post["id"], props={"other": 1})
    assert (again["props"], again["edit_at"]) == ({"other": 1}, edited["edit_at"])


async def test_a_deleted_root_takes_its_thread_with_one_event(team):
    [root] = await team.say()
    [reply] = await team.say(root_id=root)
    last_post_at = (await team.bot.channels.get_channel(team.town))["last_post_at"]
    async with listening(team.bot) as heard:
        await team.ann.posts.delete_post(root)
        await team.ann.users.publish_user_typing("me", team.town, root)
        deleted, typing = await heard(), await heard()
    assert (deleted["event"], post_in(deleted)["id"]) == ("post_deleted", root)
    assert (post_in(deleted)["delete_at"], post_in(deleted)["message"]) == (0, "m0")
    assert (typing["event"], typing["data"]["parent_id"]) == ("typing", root)
    assert await refusal(team.bot.posts.get_post(reply)) == NO_POST
    assert await refusal(team.ann.posts.patch_post(reply, message="x")) == NO_POST
    assert await refusal(team.bot.post(team.town, root_id=root)) == BAD_ROOT
    assert (await team.bot.channels.get_channel(team.town))["last_post_at"] == last_post_at
    gone = await team.listed(since=last_post_at)
    assert gone["order"] == [reply, root]
    assert all(post["delete_at"] and not post["message"] for post in gone["posts"].values())


async def test_paging_a_channel(team):
    ids = await team.say(5)
    assert (await team.listed(per_page=2, page=1))["order"] == [ids[2], ids[1]]
    [reply] = await team.say(root_id=ids[0])
    newest = await team.listed(per_page=1)
    assert (newest["order"], set(newest["posts"])) == ([reply], {reply, ids[0]})
    since = newest["posts"][reply]["create_at"] - 1
    assert (await team.listed(since=since))["order"] == [reply, ids[0]]


async def test_a_parameter_that_is_not_modelled_is_refused_rather_than_ignored(team):
    [post] = await team.say()
    for call in (
        team.listed(include_deleted=True),
        team.bot.posts.get_post_thread(post, fromPost=post),
        team.bot.posts.get_post(post, include_deleted=True),
    ):
        assert await refusal(call) == (400, "stand_in.not_modelled")


async def test_since_loses_arbitrary_posts_beyond_a_thousand(team):
    since = team.clock.millis
    ids = await team.say(1100)
    order = (await team.listed(since=since))["order"]
    assert len(order) == 1000
    assert set(order) not in (set(ids[:1000]), set(ids[100:]))
    assert len((await team.listed())["order"]) == 60
    assert len((await team.listed(per_page=1000))["order"]) == 200


async def test_paging_a_thread(team):
    [root] = await team.say()
    replies = await team.say(205, root_id=root)
    thread = team.bot.posts.get_post_thread
    unsorted = await thread(root)
    assert (unsorted["order"][0], unsorted["has_next"]) == (root, True)
    assert unsorted["order"][1:] != sorted(unsorted["order"][1:], key=replies.index)
    assert (await thread(root, perPage=3, direction="down"))["order"] == [root, *replies[:2]]
    newest = await thread(root, perPage=200, direction="up")
    assert newest["order"] == [root, *replies[:4:-1]]
    for query in ({"perPage": 201}, {"direction": "back"}):
        assert await refusal(thread(root, **query)) == BAD_PARAMETER


async def test_files(team):
    ann, bot = team.ann, team.bot
    mine, theirs = await ann.upload(team.town, "é.png", b"\x89PNG"), await bot.upload(team.town)
    post = await ann.posts.create_post(team.town, "", file_ids=[mine, theirs, NOBODY])
    [info] = (await bot.posts.get_post(post["id"]))["metadata"]["files"]
    assert post["file_ids"] == [mine]
    assert (info["name"], info["size"], info["mime_type"]) == ("é.png", 4, "image/png")
    assert (await bot.files.get_file(mine)).content == b"\x89PNG"
    assert "file_ids" not in await ann.post(team.town, file_ids=[mine])
    assert await refusal(team.eve.files.get_file(mine)) == FORBIDDEN
    await ann.posts.delete_post(post["id"])
    assert (await refusal(bot.files.get_file(mine)))[0] == 404


async def test_what_files_are_refused_for(team):
    bot = team.bot
    assert await refusal(team.eve.upload(team.town)) == FORBIDDEN
    too_large = await refusal(bot.upload(team.town, content=b"x" * 1001))
    assert too_large == (413, "api.file.upload_file.too_large_detailed.app_error")
    form = {"data": {"channel_id": team.town, "note": "x"}, "files": {"files": ("a", b"a")}}
    assert await refusal(bot.client.post("/api/v4/files", **form)) == BAD_PARAMETER
    ids = [await bot.upload(team.town) for _ in range(11)]
    too_many = await refusal(bot.post(team.town, file_ids=ids))
    assert too_many == (400, "model.post.is_valid.file_ids.app_error")
    assert len((await bot.post(team.town, file_ids=ids[:10]))["metadata"]["files"]) == 10


@pytest.mark.parametrize(("size", "status"), [(0, 400), (1000, 201), (1001, 413)])
async def test_a_raw_upload(team, size, status):
    request = team.http.post(
        f"{team.server.url}/api/v4/files",
        params={"channel_id": team.town, "filename": "a.bin"},
        headers=team.bot.client.auth_header(),
        data=b"x" * size,
    )
    async with request as response:
        assert response.status == status


async def test_what_counts_as_a_mention(team):
    mentions = ["@Bot.", "@bot:", "(@bot)", "@bot's", "end.@bot", "> _@bot_", "@here", "`a` @bot"]
    others = ["@bot2", "@bot-dev", "@bot.two", "me@bot.org", "`@bot`", "```\n@bot\n```", "    @bot"]
    async with listening(team.bot) as heard:
        for text in [*mentions, *others, f"@{team.bot.id}", "@\u200ball"]:
            await team.ann.post(team.town, text)
            assert ("mentions" in (await heard())["data"]) == (text in mentions), text


async def test_a_webhook_posts_as_its_owner_under_any_name(team):
    url = team.server.add_webhook(team.ann.user, team.town)
    async with listening(team.bot) as heard:
        body = {"username": "@eve", "attachments": [{"pretext": "@bot look"}]}
        async with team.http.post(url, json=body) as response:
            assert await response.text() == "ok"
        event = await heard()
    post = post_in(event)
    assert (post["user_id"], post["props"]["from_webhook"]) == (team.ann.id, "true")
    assert (post["type"], event["data"]["sender_name"]) == ("slack_attachment", "@eve")
    assert "mentions" in event["data"]
    async with team.http.post(url, json={}) as response:
        assert response.status == 400


async def test_websocket_actions(team):
    socket, _ = await team.connected()
    await socket.send_json({"seq": 1, "action": "authentication_challenge", "data": {"token": "x"}})
    pong = await ask(socket, "ping", seq=2)
    assert (pong["seq_reply"], pong["data"]["text"], "seq" in pong) == (2, "pong", False)
    for reply, error_id in [
        (await ask(socket, "ping", seq=0), "api.web_socket_router.bad_seq.app_error"),
        (await ask(socket, "dance"), "api.web_socket_router.bad_action.app_error"),
    ]:
        assert (reply["status"], reply["error"]["id"]) == ("FAIL", error_id)
    await socket.send_str("not JSON")
    assert await is_cut(socket)


async def test_a_socket_without_a_valid_token_is_accepted_and_then_cut(team, monkeypatch):
    socket = await team.socket(token="")
    await socket.send_json({"seq": 1, "action": "authentication_challenge", "data": {"token": "x"}})
    assert await is_cut(socket)
    monkeypatch.setattr(sockets, "AUTH_SECONDS", 0.05)
    assert await is_cut(await team.socket(token="wrong"))


async def test_a_socket_lives_only_while_it_answers_pings(team, monkeypatch):
    for name, seconds in (("AUTH", 0.01), ("PING", 0.05), ("PONG", 1)):
        monkeypatch.setattr(sockets, f"{name}_SECONDS", seconds)
    (reading, _), (deaf, _) = await team.connected(), await team.connected()
    next_event = asyncio.create_task(frame(reading))  # aiohttp answers pings only while it reads
    await asyncio.sleep(1.3)
    await team.say()
    assert (await next_event)["event"] == "posted"
    with suppress(ConnectionError):
        assert await is_cut(deaf)


async def test_a_revoked_token(team):
    socket, _ = await team.connected()
    team.server.revoke(team.bot.user)
    await team.say()
    assert (await ask(socket, "ping"))["error"]["status_code"] == 401
    assert await refusal(team.bot.login()) == (401, "api.context.session_expired.app_error")


@pytest.mark.parametrize(
    ("written", "queued", "resumes"),
    [(0, 0, True), (128, 256, True), (129, 0, False), (0, 257, False)],
)
async def test_the_limits_of_a_resume(team, written, queued, resumes):
    _, connection_id = await team.connected()
    ids = await team.say(written)
    team.server.drop_sockets()
    ids += await team.say(queued)
    socket = await team.socket(connection_id=connection_id, sequence_number=1)
    if resumes:
        events = [await frame(socket) for _ in ids]
        assert [(e["seq"], post_in(e)["id"]) for e in events] == list(enumerate(ids, 1))
    else:
        hello = await frame(socket)
        assert (hello["event"], hello["seq"]) == ("hello", 0)
        assert hello["data"]["connection_id"] != connection_id
    assert (await ask(socket, "ping"))["status"] == "OK"


@pytest.mark.parametrize("reason", ["still open", "idle", "restart"])
async def test_a_resume_that_fails_shows_as_a_hello(team, reason):
    _, connection_id = await team.connected()
    if reason == "idle":
        team.server.drop_sockets()
        team.clock.millis += 300_000
    elif reason == "restart":
        await team.server.restart(down_seconds=0.01)
    hello = await frame(await team.socket(connection_id=connection_id, sequence_number=1))
    assert hello["data"]["connection_id"] != connection_id
    assert await is_cut(await team.socket(connection_id=connection_id))


async def test_a_silent_socket_passes_nothing_and_what_it_swallowed_can_be_replayed(team):
    socket, connection_id = await team.connected()
    team.server.silence_sockets()
    [post] = await team.say()
    await socket.send_json({"seq": 1, "action": "ping"})
    with pytest.raises(TimeoutError):
        await socket.receive(timeout=0.2)
    assert (await ask((await team.connected())[0], "ping"))["status"] == "OK"
    team.server.drop_sockets()
    resumed = await team.socket(connection_id=connection_id, sequence_number=1)
    assert post_in(await frame(resumed))["id"] == post


async def test_a_lost_response_is_still_carried_out(team):
    team.server.lose_responses("POST", "/posts")
    await team.say()
    with pytest.raises(httpx.TransportError):
        await team.bot.post(team.town, "lost")
    assert team.server.requests[-1] == (team.bot.id, "POST", "/posts", 201)
    [post] = (await team.listed(per_page=1))["posts"].values()
    assert post["message"] == "lost"
    await team.bot.post(team.town)


async def test_the_rate_limit(team):
    team.server.rate_limit(0.1, 1)
    await team.bot.users.get_user("me")
    await team.bot.post(team.town)
    with pytest.raises(TooManyRequests, match="limit exceeded") as caught:
        await team.bot.post(team.town)
    assert 0 < caught.value.retry_after <= 10
    await team.say()
    team.server.rate_limit(None)
    await team.bot.post(team.town)


async def test_the_log_of_requests_is_bounded(team, monkeypatch):
    monkeypatch.setattr(front, "MAX_LOGGED", 2)
    await team.say(3)
    assert team.server.requests == [(team.ann.id, "POST", "/posts", 201)] * 2


async def test_tls_and_a_sub_path():
    authority = trustme.CA()
    serving, trusting = (
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER),
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
    )
    authority.issue_cert("127.0.0.1").configure_cert(serving)
    authority.configure_trust(trusting)
    async with MattermostStandIn(sub_path="/chat", tls=serving) as server:
        port, user = urlsplit(server.url).port, server.add_user("ann")
        options = {"url": "127.0.0.1", "port": port, "verify": trusting}
        async with AsyncTypedDriver(options) as driver:
            driver.client.token = user.token
            await server.restart()
            me = await driver.client.get("/chat/api/v4/users/me")
            assert abs(me["create_at"] / 1000 - time.time()) < 60
            assert (await refusal(driver.users.get_user("me")))[0] == 404
    assert server.url == f"https://127.0.0.1:{port}/chat"
    assert server.requests[0] == (user.id, "GET", "/users/me", 200)
