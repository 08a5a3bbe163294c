import re
import socket
from base64 import b64encode
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.email.office import BO, attachments, text
from tests.mattermost.people import messages
from tests.operating.site import TOKEN, Flaky, Site
from tests.support.agents import echo
from tests.support.proxy import Proxy
from tests.support.waiting import eventually
from threadwise import ConfigError, Gateway
from threadwise.adapters.clock import SystemClock
from threadwise.app.web.access import LOGIN_SECONDS
from threadwise.ports import TransportError

FOR_PROGRAMS = [("GET", "metrics"), ("POST", "send")]
FOR_PEOPLE = [
    ("GET", ""),
    ("GET", "?q=ZEBRA"),
    ("GET", "conversation?of=1"),
    ("GET", "outbox"),
    ("POST", "retry"),
    ("POST", "logout"),
]


async def call(client, method, path, **options):
    async with client.request(method, path, allow_redirects=False, **options) as response:
        is_json = response.content_type == "application/json"
        return response.status, await (response.json() if is_json else response.text())


async def log_in(client):
    """Returns the signature that the pages' forms carry."""
    assert (await call(client, "POST", "login", data={"token": TOKEN}))[0] == 303
    return re.search(r'name="signature" value="(\w+)"', (await call(client, "GET", ""))[1])[1]


async def health_when(client, is_reached):
    async def probe():
        status, body = await call(client, "GET", "healthz")
        return is_reached(body) and (status, body)

    return await eventually(probe, 30)


async def metrics(client):
    _, body = await call(client, "GET", "metrics")
    return {
        (sample.name, *(sample.labels[name] for name in sorted(sample.labels))): sample.value
        for family in text_string_to_metric_families(body)
        for sample in family.samples
    }


async def test_everything_but_healthz_needs_the_token(cast, site, caplog):
    async with site.serving(mattermost=cast.table(), http=True):
        await site.settled(await cast.ann.say(await cast.ann.direct_chat_with(cast.bot), "zebra"))
        for token in (None, "wrong", TOKEN[:-1], f"{TOKEN}x", "töken"):
            async with site.client(token) as client:
                assert (await call(client, "POST", "login", data={"token": token or ""}))[0] == 401
                for method, path in FOR_PROGRAMS + FOR_PEOPLE:
                    status, body = await call(client, method, path)
                    assert (status, "zebra" in str(body)) == (401, False), path
                assert (await call(client, "GET", "healthz"))[0] == 200
        async with site.client() as client:
            assert "zebra" in (await call(client, "GET", "conversation?of=1"))[1]
    assert TOKEN not in caplog.text


async def test_a_login_opens_only_pages_and_only_for_a_time(cast, site, monkeypatch):
    async with site.serving(mattermost=cast.table(), http=True), site.client(None) as client:
        await log_in(client)
        assert (await call(client, "GET", "outbox"))[0] == 200
        assert [(await call(client, *route))[0] for route in FOR_PROGRAMS] == [401, 401]

        (cookie,) = client.cookie_jar
        assert (cookie["httponly"], cookie["samesite"]) == (True, "Strict")
        until, signature = cookie.value.split(".")
        for value in (f"{int(until) + 1}.{signature}", until, f"x.{signature}", "."):
            assert (await call(client, "GET", "outbox", cookies={cookie.key: value}))[0] == 401

        now = SystemClock().now()
        monkeypatch.setattr(SystemClock, "now", lambda _: now + LOGIN_SECONDS + 1)
        assert (await call(client, "GET", "outbox"))[0] == 401


async def test_a_form_counts_only_with_its_signature(cast, site):
    agent = Flaky()
    async with site.serving(agent, mattermost=cast.table(), http=True), site.client(None) as client:
        post = await cast.ann.say(await cast.ann.direct_chat_with(cast.bot), "hello")
        (turn,) = (await site.settled(post))["jobs"]
        signature, agent.is_mended = await log_in(client), True
        for form in ({"job": turn["id"]}, {"job": turn["id"], "signature": signature[::-1]}):
            for path in ("retry", "logout"):
                assert (await call(client, "POST", path, data=form))[0] == 403
        assert (await call(client, "GET", f"retry?job={turn['id']}"))[0] == 405
        assert (await site.settled(post))["jobs"] == [turn]

        form = {"job": turn["id"], "signature": signature}
        assert [(await call(client, "POST", "retry", data=form))[0] for _ in range(2)] == [303, 409]
        assert (await site.settled(post))["jobs"][0]["state"] == "done"


async def test_pages_take_odd_queries(cast, any_site):
    site = any_site
    async with site.serving(mattermost=cast.table(), http=True), site.client() as client:
        await site.settled(
            await cast.ann.say(await cast.ann.direct_chat_with(cast.bot), "Größe 5%")
        )
        for query, expected in [
            ("GRÖSSE", 1),
            ("größe", 1),
            ("5%", 1),
            ("%", 0),
            ("_", 0),
            ("\0?'", 0),
        ]:
            status, page = await call(client, "GET", "", params={"q": query})
            assert (status, page.count('href="conversation?of=')) == (200, expected), query
        for path, expected in [
            ("conversation", 404),
            ("conversation?of=999", 404),
            (f"conversation?of={'9' * 18}", 404),
            (f"conversation?of={'9' * 30}", 400),
            ("conversation?of=1&until=x", 400),
            ("?before=-1", 400),
            ("?q=%FF%ED%A0%80", 200),
        ]:
            assert (await call(client, "GET", path))[0] == expected, path


async def test_healthz_tells_which_account_is_down(cast, stand_in, office, site):
    tables = {"mattermost": cast.table(ping_seconds=0.1), "email": office.table()}
    async with site.serving(**tables, http=True), site.client() as client:
        well = {"mattermost": "listening", "email": "listening"}
        assert await call(client, "GET", "healthz") == (
            200,
            {"ok": True, "store": "ok", "accounts": well},
        )
        stand_in.revoke(cast.users[0])
        assert await health_when(client, lambda body: not body["ok"]) == (
            503,
            {"ok": False, "store": "ok", "accounts": well | {"mattermost": "down"}},
        )
        seen = await metrics(client)
    assert (seen["threadwise_up", "mattermost"], seen["threadwise_up", "email"]) == (0, 1)


async def test_healthz_tells_when_the_store_is_down(cast, postgres, url, tmp_path):
    async with Proxy(postgres.port) as proxy:
        site = Site(tmp_path, url.replace(f":{postgres.port}/", f":{proxy.port}/"))
        async with site.serving(mattermost=cast.table(), http=True), site.client() as client:
            with proxy.refusing():
                assert await health_when(client, lambda body: not body["ok"]) == (
                    503,
                    {"ok": False, "store": "down", "accounts": {"mattermost": "unknown"}},
                )
                assert (await metrics(client))["threadwise_store_up",] == 0
                assert (await call(client, "GET", ""))[0] == 503
            await health_when(client, lambda body: body["ok"])
            assert (await call(client, "GET", ""))[0] == 200


async def test_metrics_count_what_happened(cast, site):
    agent, channel = Flaky(), await cast.channel()
    async with site.serving(agent, mattermost=cast.table(), http=True), site.client() as client:
        for person in (cast.ann, cast.cy, cast.bo, cast.ann):
            await site.settled(await person.say(channel, f"{cast.at} hello"))
            agent.is_mended = True
        seen = await metrics(client)
    expected = {
        ("threadwise_messages_total", "mattermost", "mention", "answer"): 3,
        ("threadwise_messages_total", "mattermost", "sender_not_allowed", "ignore"): 1,
        ("threadwise_steps_total", "mattermost", "post", "delivered"): 3,
        ("threadwise_jobs_total", "mattermost", "done"): 2,
        ("threadwise_jobs_total", "mattermost", "failed"): 1,
        ("threadwise_agent_seconds_count", "mattermost"): 3,
        ("threadwise_failed", "mattermost"): 1,
        ("threadwise_waiting_turns", "mattermost"): 0,
    }
    assert {key: seen.get(key) for key in expected} == expected
    manual = (Path(__file__).parents[2] / "docs/monitoring.md").read_text()
    names = {re.sub("_(bucket|count|sum)$", "", name) for name, *_ in seen}
    assert names == set(re.findall(r"`(threadwise_\w+)`", manual))


async def test_a_send_happens_once_for_its_key(cast, office, any_site):
    site, channel = any_site, await cast.channel()
    post = {"account": "mattermost", "to": channel, "text": "Deployed"}
    file = {"name": "big.bin", "data": b64encode(bytes(200_000)).decode()}
    mail = {"account": "email", "to": BO, "subject": None, "text": "Report", "files": [file]}
    site.configure(mattermost=cast.table(), email=office.table(), http=True)
    answers = []
    for _ in range(2):
        async with site.serving(), site.client() as client:
            answers += [
                await call(
                    client, "POST", "send", json=post, headers={"Idempotency-Key": "deploy"}
                ),
                await call(client, "POST", "send", json=post | {"key": "deploy"}),
                await call(client, "POST", "send", json=mail | {"key": "deploy"}),
            ]
            for status, body in answers:
                assert (status, (await site.settled(body["id"]))["state"]) == (202, "done")
    assert len({body["id"] for _, body in answers}) == 2
    assert messages(await cast.bot.posts(channel)) == ["Deployed"]
    assert [(text(mail), attachments(mail)) for mail in office.outgoing.mails] == [
        ("Report", {"big.bin": bytes(200_000)})
    ]


async def test_a_bad_send_is_told_its_fault(cast, site):
    channel = await cast.channel()
    send = {"to": channel, "text": "zebra"}
    async with site.serving(mattermost=cast.table(), http=True), site.client() as client:
        for body, expected, cause in [
            ({"data": b"{"}, 400, "is not JSON"),
            ({"data": b"\xff\xfe\xfd"}, 400, "is not JSON"),
            ({"data": b"[" * 100_000}, 400, "is not JSON"),
            ({"json": []}, 400, "must be a JSON object"),
            ({"json": {"to": channel}}, 400, "there is nothing to send"),
            ({"json": {"text": "zebra"}}, 400, "a send needs a target"),
            ({"json": send | {"thraed": "x"}}, 400, "thread"),
            ({"json": send | {"to": 7}}, 400, "to: must be a string"),
            ({"json": send | {"files": {}}}, 400, "files: must be a list"),
            ({"json": send | {"files": [{"name": "a", "data": "?"}]}}, 400, "not base64"),
            ({"json": send | {"to": "../users/me\0"}}, 404, "in no channel"),
            ({"json": send | {"account": "slack"}}, 404, "name one of the accounts"),
        ]:
            status, answer = await call(client, "POST", "send", **body)
            assert status == expected, answer
            assert cause in answer["error"]
    assert not site.holds("zebra")


async def test_a_taken_port_may_pass_but_a_weak_token_is_a_fault_of_the_configuration(
    cast, site, monkeypatch
):
    site.configure(mattermost=cast.table(), http=True)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        monkeypatch.setenv("THREADWISE_HTTP__PORT", str(taken.getsockname()[1]))
        with pytest.raises(
            TransportError, match=r"cannot listen on 127\.0\.0\.1:\d+: Address already"
        ):
            await Gateway.from_config(site.config, agent=echo).serve()
    monkeypatch.setenv("THREADWISE_HTTP__TOKEN", "short")
    with pytest.raises(ConfigError, match="needs 16 characters"):
        Gateway.from_config(site.config, agent=echo)
