import asyncio
import json
import sys

from tests.email.office import ANN, BO
from tests.operating.site import Flaky
from tests.support.running import process
from tests.support.waiting import eventually


async def status_when(site, is_reached):
    async def probe():
        result = await site.run("status", "--json")
        return is_reached(result.json["accounts"][0]) and result

    return await eventually(probe, 30)


async def test_health_follows_the_account_and_the_gateway(cast, stand_in, any_site):
    site = any_site
    site.configure(mattermost=cast.table(ping_seconds=0.1))
    code, _, err = await site.run("status")
    assert code == 1
    assert "the gateway has not run yet" in err
    async with site.serving():
        assert (await site.report("status"))["ok"]
        assert (await site.run("status")).out.startswith("mattermost: listening\n")
        stand_in.revoke(cast.users[0])
        down = await status_when(site, lambda account: "refused" in (account["problem"] or ""))
        assert (down.code, down.json["accounts"][0]["health"]) == (1, "down")
    code, out, _ = await site.run("status")
    assert (code, out.split("\n")[0]) == (1, "mattermost: stopped")


async def test_another_process_needs_no_secret_and_sees_a_kill(cast, site, monkeypatch):
    async def status():
        command = (sys.executable, "-m", "threadwise", "status", "--json")
        child = await asyncio.create_subprocess_exec(*command, cwd=site.directory, stdout=-1)
        out, _ = await child.communicate()
        return child.returncode, json.loads(out)["accounts"][0]["health"]

    site.configure(mattermost=cast.table(token="${BOT_TOKEN}"))
    monkeypatch.setenv("BOT_TOKEN", cast.bot.token)
    async with process(site.directory):
        monkeypatch.delenv("BOT_TOKEN")
        assert await status() == (0, "listening")
    assert await status() == (1, "stopped")


async def test_waiting_turns_are_counted_until_they_fail(cast, any_site):
    site, go_on = any_site, asyncio.Event()

    async def agent(turn):
        await go_on.wait()
        raise RuntimeError("the model is away")

    async with site.serving(agent, mattermost=cast.table()):
        chat = await cast.ann.direct_chat_with(cast.bot)
        for text in ("one", "two"):
            await cast.ann.say(chat, text)
        await status_when(site, lambda a: a["waiting_turns"] == 2 and a["lag_seconds"] > 0)
        go_on.set()
        report = (await status_when(site, lambda account: account["failed"] == 2)).json
        assert "RuntimeError: the model is away" in (await site.run("status")).out
    (account,) = report["accounts"]
    assert (account["waiting_turns"], account["lag_seconds"]) == (0, 0)
    assert [job["error"] for job in report["failed"]] == ["RuntimeError: the model is away"] * 2


async def test_an_agent_that_failed_once_is_not_taken_for_a_fault_in_sending(office, site):
    agent = Flaky()
    office.outgoing.is_open.clear()
    async with site.serving(agent, email=office.table(), limits={"agent_attempts": 9}):
        await office.deliver(office.write())
        failing = await status_when(site, lambda account: account["agent_problem"])
        agent.is_mended = True
        sending = await status_when(site, lambda account: account["waiting_deliveries"])
        office.outgoing.is_open.set()
    assert (failing.code, sending.code) == (0, 0)
    assert sending.json["delayed"] == []


async def test_a_server_that_defers_mail_is_a_fault_in_sending(office, site):
    office.outgoing.data_replies = ["451 Try later"] * 50
    async with site.serving(email=office.table()):
        await office.deliver(office.write())
        result = await status_when(site, lambda account: account["health"] == "cannot_send")
        assert result.code == 1
        assert [job["error"] for job in result.json["delayed"]] == ["SMTP 451 Try later"]
        office.outgoing.data_replies.clear()
        await status_when(site, lambda account: account["health"] == "listening")


async def test_allowed_senders_whose_mail_fails_authentication_are_listed(office, any_site):
    site, other = any_site, "relay.example.org; dmarc=pass header.from=example.org"
    async with site.serving(email=office.table()):
        await office.deliver(
            office.write("one", authentication_results=other),
            office.write("two", authentication_results=other),
            office.write(sender="eve@example.net", authentication_results=None),
            office.write(sender=BO, authentication_results=None),
        )
        await site.settled(BO)
        listed = (await site.report("status"))["unauthenticated"]
        assert f"    {other}\n" in (await site.run("status")).out
        assert f"its headers said: {other}" in (await site.run("why", ANN)).out
    assert [(each["sender"], each["count"], each["results"]) for each in listed] == [
        (BO, 1, []),
        (ANN, 2, [other]),
    ]
