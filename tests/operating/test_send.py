import io
import sys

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
