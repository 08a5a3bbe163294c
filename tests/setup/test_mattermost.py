import sqlite3
from contextlib import closing

import psycopg
import pytest
from aiohttp import web

from tests.mattermost.people import messages
from tests.setup.commands import terminal, web_server
from tests.support.running import process
from threadwise.testing.servers.mattermost import MattermostStandIn


@pytest.mark.parametrize("store", ["SQLite", "PostgreSQL"])
async def test_init_check_run_and_a_check_that_moves_nothing(cli, mattermost, store, request):
    cli.export(MATTERMOST_TOKEN=mattermost.bot.token)
    assert (await cli.run("init", "mattermost", "--url", mattermost.url, "--allow", "ann"))[0] == 0
    assert mattermost.bot.token not in cli.file.read_text()
    state = cli.folder / "threadwise-state"
    url = request.getfixturevalue("postgres").new_database() if store == "PostgreSQL" else None
    if url:
        cli.export(THREADWISE_STORE__URL=url)

    def rows(sql):
        with closing(psycopg.connect(url) if url else sqlite3.connect(state / "state.db")) as db:
            return db.execute(sql).fetchall()

    report = await cli.check()
    assert report.problems == []
    assert "the first run will create" in report.about(store)
    assert not state.exists()
    assert not (url and rows("SELECT 1 FROM pg_tables WHERE schemaname = 'public'"))

    chat = await mattermost.ann.direct_chat_with(mattermost.bot)
    async with process(cli.folder) as gateway:
        holder = rows("SELECT seated FROM accounts")
        report = await cli.check()
        assert (report.problems, "opens" in report.about(store)) == ([], True)
        assert rows("SELECT seated FROM accounts") == holder != [(None,)]
        await mattermost.ann.say(chat, "one")
        await mattermost.bot.has_posted(chat, 1)
        gateway.terminate()
        await gateway.wait()

    await mattermost.ann.say(chat, "two")
    accounts = rows("SELECT * FROM accounts")
    assert (await cli.check()).code == 0
    assert rows("SELECT * FROM accounts") == accounts
    assert messages(await mattermost.bot.posts(chat)) == ["You said: one"]


async def test_a_wrong_token_as_a_table(cli, mattermost):
    cli.configure(mattermost=mattermost.table(token="not-this-one"))
    code, output = await cli.run("check")
    lines = [line.split() for line in output.splitlines()]
    assert code == 1
    assert lines[1][:3] == ["fault", "mattermost", "login"]
    assert lines[2][:3] == ["fix:", "set", "token"]
    assert output.endswith("1 fault, no warnings.\n")
    assert "not-this-one" not in output


async def test_a_channel_that_the_bot_is_not_in_and_a_misspelt_user(cli, mattermost):
    joined, other = await mattermost.channel(), await mattermost.ann.channel_with()
    table = mattermost.table(free_response_channels=[joined, other], allow=["ann", "anne"])
    report = await cli.check(mattermost=table)
    assert report.problems == [("fault", "allow"), ("fault", "free_response_channels")]
    assert "no user anne" in report.about("allow")
    assert other in report.about("free_response_channels")


async def test_an_untrusted_certificate_and_its_fix(cli, certificates):
    async with MattermostStandIn(tls=certificates.for_server) as server:
        table = {"url": server.url, "token": server.add_user("bot", bot=True).token, "allow": ["*"]}
        report = await cli.check(mattermost=table)
        assert report.problems == [("fault", "login")]
        assert "set ca_file" in report.about("login")
        assert (
            await cli.check(mattermost=table | {"ca_file": str(certificates.ca_file)})
        ).code == 0


async def test_a_wrong_address(cli, mattermost, closed_port):
    async def page(request):
        return web.Response(text="<!doctype html>", content_type="text/html")

    async with web_server(page) as web_app:
        for url, fix in [
            (f"http://127.0.0.1:{closed_port}", "correct the host and port in url"),
            (mattermost.url.replace("http:", "https:"), "does not speak TLS"),
            (web_app, "without a team's name"),
        ]:
            assert fix in (await cli.check(mattermost=mattermost.table(url=url))).about("login")


async def test_a_proxy_that_passes_no_websocket(cli, mattermost):
    async def proxy(request):
        if path := request.path.removeprefix("/api/v4/").removeprefix("websocket"):
            return web.json_response(await mattermost.bot.call("GET", path))
        return web.Response(status=400)

    async with web_server(proxy) as url:
        report = await cli.check(mattermost=mattermost.table(url=url, allow=["*"]))
    assert report.problems == [("fault", "websocket")]


async def test_on_a_terminal_a_failed_try_asks_again(cli, mattermost):
    cli.file.write_text("mine")
    async with terminal("init") as screen:
        await screen.answer("Replace threadwise.toml?", "y")
        await screen.answer("Platform", "slack")
        await screen.answer("must be one of", "mattermost")
        await screen.answer("address", mattermost.url)
        await screen.answer("token", "not-this-one")
        await screen.answer("Who may", "ann, bo")
        await screen.answer("The agent", "tests.nowhere:agent")
        await screen.answer("cannot load", "asyncio:sleep")
        await screen.answer("Answer again")
        assert cli.file.read_text() == "mine"
        await screen.answer("address")
        await screen.answer("token", mattermost.bot.token)
        await screen.answer("certificate authority")
        await screen.answer("[ann, bo]")
        await screen.answer("[asyncio:sleep]", "-")
        assert await screen.exit_code() == 0
    assert "not-this-one" not in screen.screen
    assert mattermost.bot.token not in screen.screen
    assert cli.written() == {
        "mattermost": {
            "url": mattermost.url,
            "token": "${MATTERMOST_TOKEN}",
            "allow": ["ann", "bo"],
            "gather_seconds": 1.5,
        },
        "agent": {"kind": "python", "target": "my_agent:agent"},
    }
