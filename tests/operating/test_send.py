import io
import sys
import time
from datetime import UTC, datetime, timedelta

import pytest

from tests.email.office import ANN, BO, attachments, text
from tests.mattermost.people import messages
from threadwise.testing.servers.process import free_port

WAIT = ("--wait", 30)


async def test_to_a_channel_a_thread_and_a_session(cast, any_site):
    site, channel, turns = any_site, await cast.channel(), []
    (report := site.directory / "report.csv").write_text("a,b")

    async def agent(turn):
        turns.append(turn)
        return "noted"

    async with site.serving(agent, mattermost=cast.table()):
        root = await cast.ann.say(channel, f"{cast.at} hello")
        session = (await site.settled(root))["session"]
        reply = (await cast.bot.posts(channel))[0]["id"]
        await site.report("send", "in the session", "--session", session)
        await site.report("send", "in the thread", "--thread", reply, "--file", report)
        await cast.bot.has_posted(channel, 4)
        sent = await site.report("send", "on top", "--to", channel, "--key", "daily", *WAIT)
        assert await site.report("send", "other words", "--to", channel, "--key", "daily") == sent
        assert await site.settled(sent["id"]) == await site.settled(sent["sent"][0]["id"]) == sent
        posts = await cast.bot.posts(channel)
        await site.settled(await cast.ann.say(channel, "thanks", root))
    assert [(post["message"], post["root_id"]) for post in posts[1:]] == [
        ("in the session", root),
        ("in the thread", root),
        ("", root),
        ("on top", ""),
    ]
    assert await cast.ann.call("GET", f"files/{posts[3]['file_ids'][0]}") == b"a,b"
    assert "in the session" in [entry.text for entry in turns[1].history]


async def test_a_permalink_stands_for_its_post(cast, site):
    channel = await cast.channel()
    async with site.serving(mattermost=cast.table(), http=True) as gateway, site.client() as client:
        root = await cast.ann.say(channel, "hello")
        link = f"https://chat.example.org/team/pl/{await cast.ann.say(channel, 'more', root)}"
        await site.report("send", "a command", "--thread", link)
        await client.post("send", json={"text": "HTTP", "reply_to": f"{link}\n"})
        await gateway.send("Python", thread=f"https://chat.example.org/team/threads/{root}")
        await cast.bot.has_posted(channel, 3)
        code, _, err = await site.run("send", "lost", "--thread", "https://chat.example.org/team")
    assert [post["root_id"] for post in await cast.bot.posts(channel)] == [root] * 3
    assert (code, "no link to a message" in err) == (1, True)


async def test_piped_text_waits_for_the_next_start(cast, site, monkeypatch):
    channel = await cast.channel()
    async with site.serving(mattermost=cast.table()):
        pass
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"\xef\xbb\xbfGr\xc3\xbcn \xff")))
    code, out, err = await site.run("send", "--to", channel, "--key", "once")
    assert code == 0
    assert "no gateway is running" in err
    assert (await site.run("send", "x", "--to", channel, "--key", "once", "--wait", 1)).code == 1
    async with site.serving():
        await site.settled(out.strip())
    assert messages(await cast.bot.posts(channel)) == ["Grün \ufffd"]


async def test_mails_fold_into_one_and_need_no_password(office, any_site, monkeypatch):
    site, to = any_site, ("--to", BO, "--subject", "Disk space")
    (log := site.directory / "df.txt").write_bytes(b"99%")
    table = office.table(password="${MAIL}", fold_window_seconds=600, fold_max_wait_seconds=600)
    monkeypatch.setenv("MAIL", office.table()["password"])
    async with site.serving(email=table) as gateway:
        monkeypatch.delenv("MAIL")
        first = await site.report("send", "one", *to)
        await site.report("send", "two", "--file", log, *to)
        third = await gateway.send("three", to=BO, subject="Disk space")
        assert BO in (await site.run("why", third)).out
    (mail,) = office.outgoing.mails  # it left at shutdown
    assert (mail["Subject"], text(mail).split()) == ("Disk space", ["one", "two", "three"])
    assert attachments(mail) == {"df.txt": b"99%"}
    folded = await site.settled(third)
    assert await site.settled(folded["session"]) == folded
    assert (folded["id"], folded["sent"][0]["id"]) == (first["id"], mail["Message-ID"])


async def test_a_session_names_its_account(cast, office, site):
    async with site.serving(mattermost=cast.table(), email=office.table()):
        answer = await office.ask(cc=BO)
        session = (await site.settled(ANN))["session"]
        await site.report("send", "More", "--session", session, *WAIT)
    mail = office.outgoing.mails[1]
    assert (mail["In-Reply-To"], mail.recipients) == (answer["Message-ID"], [ANN, BO])


async def test_what_cannot_be_sent_is_an_error_and_is_not_queued(cast, office, site):
    elsewhere = await cast.ann.channel_with(cast.bo)
    chat, mail = ("zebra", "--account", "mattermost"), ("zebra", "--account", "email")
    async with site.serving(mattermost=cast.table(), email=office.table()):
        for arguments, expected, cause in [
            ((*chat, "--to", elsewhere), 1, "the bot is in no channel"),
            ((*chat, "--thread", "x" * 26), 1, "there is no post"),
            ((*chat, "--session", "mattermost/thread/a/b"), 1, "has no session"),
            (chat, 2, "a send needs a target"),
            ((*mail, "--to", "bo"), 1, "an address"),
            ((*mail, "--to", f"{BO}\r\nBcc: {ANN}"), 1, "an address"),
            ((*mail, "--to", "home"), 1, "home_address is not set"),
            ((*mail, "--thread", "<none@example.org>"), 1, "no session has the mail"),
            (("zebra", "--to", BO), 2, "name one of the accounts: mattermost, email"),
            ((" ", "--account", "email", "--to", BO), 2, "there is nothing to send"),
            ((*mail, "--to", BO, "--file", "missing.pdf"), 2, "cannot read 'missing.pdf'"),
        ]:
            code, out, err = await site.run("send", *arguments)
            assert (code, out) == (expected, ""), arguments
            assert cause in err
    site.configure(mattermost=cast.table(url=f"http://127.0.0.1:{free_port()}"))
    code, _, err = await site.run("send", *chat, "--to", elsewhere)
    assert code == 1
    assert "nothing was queued" in err
    assert not site.holds("zebra")


async def test_a_send_for_later_outlasts_a_restart_and_a_past_time_is_now(cast, any_site):
    site, channel = any_site, await cast.channel()
    async with site.serving(http=True, mattermost=cast.table()), site.client() as client:
        far = {"text": "far", "to": channel, "at": "2999-01-01T01:00:00+01:00"}
        far_id = (await (await client.post("send", json=far)).json())["id"]
        past = await site.run("send", "past", "--to", channel, "--at", "2001-01-01T00:00Z", *WAIT)
        assert (past.code, "has passed" in past.err) == (0, True)
    at = datetime.now(UTC) + timedelta(seconds=1.5)
    assert (await site.run("send", "soon", "--to", channel, "--at", at.isoformat())).code == 0
    async with site.serving():
        posts = await cast.bot.has_posted(channel, 2)
        (waiting,) = (await site.report("why", far_id))["sends"]
    assert messages(await cast.bot.posts(channel)) == ["past", "soon"]
    assert posts[1]["create_at"] >= int(at.timestamp() * 1000)
    assert (waiting["state"], waiting["due_at"]) == ("waiting", "2999-01-01T00:00:00Z")


@pytest.fixture
def in_tokyo():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "JST-9")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.usefixtures("in_tokyo")
async def test_a_time_without_a_zone_is_local_to_the_command_and_refused_over_http(cast, site):
    channel = await cast.channel()
    async with site.serving(http=True, mattermost=cast.table()), site.client() as client:
        result = await site.run("send", "hi", "--to", channel, "--at", "2999-01-01 09:00")
        assert "this goes out at 2999-01-01T00:00:00Z" in result.err
        for at, cause in [
            ("tomorrow", "'tomorrow' is not a time in ISO 8601"),
            ("", "is not a time in ISO 8601"),
            ("2999-02-30T09:00Z", "is not a time in ISO 8601"),
            ("9999-12-31T23:59-05:00", "outside the years"),
        ]:
            code, _, err = await site.run("send", "zebra", "--to", channel, "--at", at)
            response = await client.post("send", json={"text": "zebra", "to": channel, "at": at})
            assert (code, response.status) == (2, 400), at
            assert cause in err
            assert cause in (await response.json())["error"]
        for at, cause in [("2999-01-01 09:00", "needs a time zone"), (5, "at: must be a string")]:
            response = await client.post("send", json={"text": "zebra", "to": channel, "at": at})
            assert cause in (await response.json())["error"]
    assert not site.holds("zebra")
