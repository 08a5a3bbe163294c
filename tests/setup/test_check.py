"""The file, the variables, the agent and the store."""

import asyncio
import json
import socket

import psycopg
import pytest
from aiohttp import web

from tests.setup.commands import web_server
from tests.support.agents import echo
from tests.support.running import process, serving
from threadwise import HttpServer
from threadwise.app.operations import check
from threadwise.domain.inputs.settings import redacted
from threadwise.testing import MemoryAccount
from threadwise.testing.servers.process import free_port


async def test_a_wrong_file_exits_2_with_every_fault_and_connects_to_nothing(cli, mattermost):
    cli.export(THREADWISE_MATTERMOST__AUTO_TREAD="false")
    mattermost.server.requests.clear()
    report = await cli.check(mattermost=mattermost.table(require_mention="no"))
    assert (report.code, len(report.findings)) == (2, 2)
    assert "in a variable; did you mean 'auto_thread'" in report.about("mattermost.auto_tread")
    assert (await cli.run("check"))[0] == 2
    assert mattermost.server.requests == []


async def test_a_file_without_accounts_has_its_agent_checked_and_exits_2(cli):
    report = await cli.check(agent={"kind": "command", "argv": ["cat"]})
    assert (report.code, report.problems) == (2, [("fault", "accounts")])
    assert "cat can be run" in report.about("program")
    code, output = await cli.run("check")
    assert (code, "cat can be run" in output, "is valid" in output) == (2, True, False)
    report = await cli.check(agent={"kind": "command", "argv": ["cat"], "odd": 1})
    assert (report.code, report.problems) == (2, [("fault", "agent.odd"), ("fault", "accounts")])


@pytest.mark.parametrize("secret", ["e", "a", "in", "gin", "cre"])
async def test_a_short_secret_garbles_nothing(cli, mattermost, secret):
    usual = await cli.check(mattermost=mattermost.table(token="not-the-right-one"))
    assert (await cli.check(mattermost=mattermost.table(token=secret))) == usual


def test_a_short_secret_is_still_hidden_where_it_stands_alone():
    told = redacted("mailbox refuses mail, or xsecretx", ["mail", "secret"])
    assert told == "mailbox refuses [secret], or x[secret]x"


@pytest.mark.parametrize(
    ("name", "fix"),
    [
        ("THREADWISE_MATERMOST__AUTO_THREAD", "rename it to THREADWISE_MATTERMOST__AUTO_THREAD"),
        ("THREADWISE_MATTERMOST_AUTO_THREAD", "rename it to THREADWISE_MATTERMOST__AUTO_THREAD"),
        ("threadwise_mattermost__auto_thread", "rename it to THREADWISE_MATTERMOST__AUTO_THREAD"),
        ("THREADWISE_EMAIL__PASSWORD", "unset it, or start it with one of THREADWISE_AGENT__"),
        ("THREADWISE_CONFIG", "name the file with --config"),
        ("THREADWISE_MATTERMOST__AUTO_THREAD", None),
        ("THREADWISE_MATTERMOST_TOKEN", None),
        ("THREADWISE_MY_OWN", None),
    ],
)
async def test_a_variable_that_sets_nothing(cli, mattermost, name, fix):
    cli.export(**{name: "false", "THREADWISE_MATTERMOST_TOKEN": mattermost.bot.token})
    report = await cli.check(mattermost=mattermost.table(token="${THREADWISE_MATTERMOST_TOKEN}"))
    assert (report.code, report.problems) == (0, [("warning", "variable")] * bool(fix))
    assert not fix or f"{name} sets nothing {fix}" in report.about("variable")


@pytest.mark.parametrize(
    ("status", "problems"),
    [
        (405, []),
        (401, [("fault", "login")]),
        (404, [("warning", "connection")]),
        (308, [("fault", "connection")]),
        (502, [("fault", "connection")]),
    ],
)
async def test_an_http_agent_gets_no_turn(cli, mattermost, status, problems):
    requests = []

    async def agent(request):
        requests.append((request.method, request.headers["Authorization"]))
        return web.Response(status=status)

    async with web_server(agent) as url:
        table = {"kind": "http", "url": url, "token": "hunter2"}
        assert (await cli.check(mattermost=mattermost.table(), agent=table)).problems == problems
    assert requests[0] == ("HEAD", "Bearer hunter2")
    assert set(requests[1:]) <= {("GET", "Bearer hunter2")}


async def test_a_model_that_the_server_lacks(cli, mattermost):
    async def models(request):
        return web.json_response(
            {"data": [{"id": "llama3:latest"}] * (request.path == "/v1/models")}
        )

    async with web_server(models) as url:
        for path, model, problems in [
            ("/v1", "llama3", []),
            ("", "llama3", [("warning", "connection")]),
            ("/v1", "lama3", [("warning", "model")]),
        ]:
            table = {"kind": "openai", "base_url": url + path, "model": model}
            report = await cli.check(mattermost=mattermost.table(), agent=table)
            assert report.problems == problems
    assert "such as llama3:latest" in report.about("model")


async def test_an_agent_that_is_down_or_silent(cli, mattermost, closed_port, monkeypatch):
    table = {"kind": "http", "url": f"http://127.0.0.1:{closed_port}/?key=hunter2"}
    report = await cli.check(mattermost=mattermost.table(), agent=table)
    assert report.problems == [("fault", "connection")]
    assert "hunter2" not in str(report)

    monkeypatch.setattr(check, "DEADLINE_SECONDS", 0.2)
    is_over = asyncio.Event()

    async def silent(request):
        await is_over.wait()
        return web.Response()

    async with web_server(silent) as url:
        report = await cli.check(mattermost=mattermost.table(), agent=table | {"url": url})
        is_over.set()
    assert "no answer within 0.2 s" in report.about("connection")


async def test_a_silent_store_is_not_blamed_on_the_accounts(cli, mattermost, monkeypatch):
    monkeypatch.setattr(check, "DEADLINE_SECONDS", 2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"postgresql://bot@127.0.0.1:{silent.getsockname()[1]}/bot"
        report = await cli.check(mattermost=mattermost.table(), store={"url": url})
    assert [each["part"] for each in report.findings if each["status"] != "ok"] == ["store"]


@pytest.mark.parametrize(
    ("target", "status"), [("os:getcwd", "fault"), ("ast:walk", "fault"), ("json:loads", "fault")]
)
async def test_a_function_that_is_no_agent(cli, mattermost, target, status):
    report = await cli.check(
        mattermost=mattermost.table(), agent={"kind": "python", "target": target}
    )
    assert report.problems == [(status, "function")]


async def test_a_store_that_cannot_be_used(cli, mattermost, closed_port):
    (cli.folder / "broken").mkdir()
    (cli.folder / "broken/state.db").write_text("no database " * 20)
    for store, topic in [
        ({"directory": "threadwise.toml/state"}, "SQLite"),
        ({"directory": "broken"}, "SQLite"),
        ({"url": f"postgresql://bot:hunter2@127.0.0.1:{closed_port}/bot"}, "PostgreSQL"),
    ]:
        report = await cli.check(mattermost=mattermost.table(), store=store)
        assert report.problems == [("fault", topic)]
        assert "hunter2" not in str(report)


async def test_a_database_in_which_the_user_may_not_create_tables(cli, mattermost, postgres):
    url = postgres.new_database()
    with psycopg.connect(url, autocommit=True) as owner:
        owner.execute("CREATE ROLE guest LOGIN; REVOKE CREATE ON SCHEMA public FROM PUBLIC")
    store = {"url": url.replace("bot@", "guest@")}
    report = await cli.check(mattermost=mattermost.table(), store=store)
    assert report.problems == [("fault", "PostgreSQL")]
    assert "permission denied" in report.about("PostgreSQL")


async def test_the_http_port_must_be_free_or_a_gateway_s(cli, mattermost):
    requests = []

    async def other_program(request):
        requests.append(dict(request.headers))
        return web.Response()

    http = {"token": "hunter2" * 3, "port": free_port()}
    async with web_server(other_program) as url:
        taken = http | {"port": int(url.rpartition(":")[2])}
        report = await cli.check(mattermost=mattermost.table(), http=taken)
    assert (report.code, report.problems) == (1, [("fault", "port")])
    assert "hunter2" not in str(requests)

    report = await cli.check(mattermost=mattermost.table(), http=http)
    assert (report.problems, "is free" in report.about("port")) == ([], True)
    async with process(cli.folder):
        report = await cli.check()
    assert (report.problems, "a gateway is serving" in report.about("port")) == ([], True)


@pytest.mark.parametrize("kind", ["directory", pytest.param("url", marks=pytest.mark.slow)])
async def test_the_gateway_on_the_port_must_be_this_state_s(cli, mattermost, request, kind):
    ours, theirs = "ours", "theirs"
    if kind == "url":
        ours, theirs = (request.getfixturevalue("postgres").new_database() for _ in range(2))
    http = {"token": "hunter2" * 3, "port": free_port()}

    async def problems(place):
        report = await cli.check(mattermost=mattermost.table(), http=http, store={kind: place})
        return report.problems

    async with serving(echo, mattermost.account(), store=theirs, http=HttpServer(**http)):
        assert await problems(ours) == [("fault", "port")]
        async with serving(echo, mattermost.account(), store=ours):
            assert await problems(ours) == [("fault", "port")]
        assert await problems(theirs.replace("127.0.0.1", "localhost")) == []


async def test_http_beyond_loopback_is_a_warning(cli, mattermost):
    http = {"token": "hunter2" * 3, "port": free_port(), "host": "0.0.0.0"}
    report = await cli.check(mattermost=mattermost.table(), http=http)
    assert (report.code, report.problems) == (0, [("warning", "host")])


async def test_the_gateway_warns_of_a_misspelt_variable_too(cli, mattermost):
    cli.configure(mattermost=mattermost.table())
    cli.export(THREADWISE_LIMIT__AGENT_ATTEMPTS="1")
    async with process(cli.folder):
        log = (cli.folder / "log").read_text()
    assert "rename it to THREADWISE_LIMITS__AGENT_ATTEMPTS" in log


async def test_another_package_s_platform_is_connected_to():
    account = MemoryAccount("matrix")
    part, _ = await check.check_all([account], {}, None)
    assert [(finding.status, finding.topic) for finding in part.findings] == [("ok", "login")]
    assert not account.sent


async def test_a_file_for_a_program_with_its_own_agent_is_checked_too(cli, mattermost):
    table = mattermost.table()
    cli.file.write_text(
        "[mattermost]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in table.items())
    )
    report = await cli.check()
    assert report.code == 0
    assert "there is no [agent] table" in report.about("agent")
    assert mattermost.bot.username in report.about("login")


async def test_a_variable_without_braces_is_named_as_such(cli, mattermost):
    report = await cli.check(mattermost=mattermost.table(token="$MATTERMOST_TOKEN"))
    assert "with braces" in report.about("mattermost.token")
