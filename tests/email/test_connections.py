import asyncio
import logging
import re

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from tests.email.office import PASSWORD, recall, text
from tests.support.dovecot import Dovecot
from tests.support.proxy import Proxy
from tests.support.running import serving
from tests.support.waiting import eventually
from threadwise import Gateway
from threadwise.ports.transport import AccountRefused
from threadwise.testing.servers.mail import imap_server, smtp_server


async def test_the_backlog_sleeps_reading_marks_nothing_and_read_mail_is_answered(office, tmp_path):
    await office.deliver(office.write("backlog"))
    async with serving(recall, office.account(session_keying="sender"), store=tmp_path):
        await office.ask("one")
    await office.deliver(office.write("two"))
    assert await office.look("INBOX", lambda imap: imap.search(None, "UNSEEN")[1]) == [b"1 2 3"]
    await office.look("INBOX", lambda imap: imap.store("3", "+FLAGS", "\\Seen"))
    async with serving(recall, office.account(session_keying="sender"), store=tmp_path):
        assert text((await office.sent(2))[1]) == "one two"


async def test_idle_alone_delivers_a_burst_without_a_loss(dovecot, office, tmp_path):
    account = office.account(recheck_seconds=600, max_answers_per_hour=1000)
    async with serving(recall, account, store=tmp_path):
        await office.deliver(*(office.write(str(n)) for n in range(120)))
        assert sorted(int(text(mail)) for mail in await office.sent(120)) == list(range(120))


async def test_a_server_without_idle_is_polled(dovecot, office, certificates, tmp_path):
    with Dovecot(certificates, PASSWORD, "imap_capability = IMAP4rev1") as server:
        office.imap_port = server.tls_port
        async with serving(
            recall, office.account(recheck_seconds=600, poll_seconds=0.1), store=tmp_path
        ):
            assert [text(await office.ask(word)) for word in ("one", "two")] == ["one", "two"]


async def test_the_embedded_imap_server_works_too(office, certificates, tmp_path):
    async with imap_server(office.bot, PASSWORD, certificates.for_server) as office.imap_port:
        async with serving(recall, office.account(), store=tmp_path):
            assert text(await office.ask("two", answering=await office.ask("one"))) == "one two"


@pytest.mark.parametrize("fault", ["go_silent", "cut"])
async def test_an_imap_link_that_goes_silent_or_is_cut_is_replaced(office, tmp_path, fault):
    async with Proxy(office.imap_port) as proxy:
        account = office.account(imap_url=f"imaps://127.0.0.1:{proxy.port}", timeout_seconds=1.5)
        async with serving(recall, account, store=tmp_path):
            first = await office.ask("one")
            before = proxy.connections
            getattr(proxy, fault)()
            assert text(await office.ask("two", answering=first)) == "one two"
    assert proxy.connections > before


async def test_a_new_uidvalidity_repeats_nothing_loses_nothing_and_wakes_no_backlog(
    dovecot, office, tmp_path, caplog
):
    account = office.account(session_keying="sender")
    await office.deliver(
        *(office.write("backlog") for _ in range(3)), office.write("backlog", message_id=None)
    )
    async with serving(recall, account, store=tmp_path):
        await office.ask("one")
    await office.look(
        "INBOX", lambda imap: (imap.store("1:2", "+FLAGS", "\\Deleted"), imap.expunge())
    )
    await office.deliver(office.write("two"))
    await asyncio.sleep(1)  # Dovecot takes UIDVALIDITY from the clock
    dovecot.rebuild(office.bot)
    async with serving(recall, account, store=tmp_path):
        await office.sent(2)
        await office.ask("three")
    assert [text(mail) for mail in office.outgoing.mails] == ["one", "one two", "one two three"]
    assert "UIDVALIDITY of INBOX changed" in caplog.text


async def test_starttls_on_both_protocols(dovecot, office, certificates, tmp_path):
    async with smtp_server(
        office.outgoing, PASSWORD, tls=certificates.for_server, starttls=True
    ) as port:
        account = office.account(
            imap_url=f"imap://127.0.0.1:{dovecot.port}", smtp_url=f"smtp://127.0.0.1:{port}"
        )
        async with serving(recall, account, store=tmp_path):
            assert (await office.ask()).logged_in


async def refusal(account, directory):
    with pytest.raises(AccountRefused) as caught:
        await Gateway(agent=recall, accounts=[account], store=directory).serve()
    return str(caught.value)


async def test_a_missing_mailbox_is_a_refusal_not_a_reason_to_try_for_ever(office, tmp_path):
    account = office.account(mailbox="Nowhere")
    assert "cannot open the mailbox Nowhere" in await refusal(account, tmp_path)


async def test_an_untrusted_certificate_and_a_wrong_password_are_named(dovecot, office, tmp_path):
    for url in (f"imaps://127.0.0.1:{dovecot.tls_port}", f"imap://127.0.0.1:{dovecot.port}"):
        assert "certificate is not trusted" in await refusal(
            office.account(ca_file=None, imap_url=url), tmp_path
        )
    message = await refusal(office.account(password="hunter2é"), tmp_path)
    assert "was refused" in message
    assert "hunter2" not in message


async def test_a_password_travels_in_the_clear_only_if_a_setting_says_so(
    office, certificates, tmp_path, caplog
):
    async with (
        imap_server(office.bot, PASSWORD, None) as imap_port,
        smtp_server(office.outgoing, PASSWORD, tls=None) as smtp_port,
    ):
        urls = {
            "imap_url": f"imap://127.0.0.1:{imap_port}",
            "smtp_url": f"smtp://127.0.0.1:{smtp_port}",
        }
        assert "offers no STARTTLS" in await refusal(office.account(**urls), tmp_path)
        async with serving(recall, office.account(smtp_url=urls["smtp_url"]), store=tmp_path):
            await office.deliver(office.write())
            await eventually(lambda: "STARTTLS" in caplog.text and "notsent" in caplog.text)
        assert office.outgoing.mails == []
        async with serving(recall, office.account(**urls, allow_cleartext=True), store=tmp_path):
            assert (await office.sent(1))[0].logged_in


async def test_xoauth2_with_refresh_on_both_protocols(
    dovecot, office, certificates, tmp_path, caplog
):
    """The token endpoint is a stand-in. Dovecot and aiosmtpd check the token."""
    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.ERROR, "mail.log")
    caplog.handler.setLevel(logging.DEBUG)
    presented, access_token = [], PASSWORD

    async def grant(request):
        presented.append((await request.post())["refresh_token"])
        return web.json_response(
            {"access_token": access_token, "expires_in": 1, "refresh_token": f"r{len(presented)}"}
        )

    application = web.Application()
    application.router.add_post("/token", grant)
    async with TestServer(application) as endpoint:
        url = str(endpoint.make_url("/token"))
        oauth = {"oauth_token_url": url, "oauth_client_id": "id", "oauth_refresh_token": "r0"}
        account = office.account(password=None, allow_cleartext=True, **oauth)
        async with serving(recall, account, store=tmp_path):
            assert (await office.ask("confidential")).logged_in
        access_token = "expired"
        assert "was refused" in await refusal(account, tmp_path)
    assert presented == ["r0", "r1", "r2"]
    assert not re.search(f"{PASSWORD}|confidential|dXNlcj1", caplog.text)


async def test_gmail_thread_ids_are_asked_for_once_the_capability_shows_after_login(
    office, tmp_path
):
    """The Gmail here is a stand-in, written from Google's documentation of its extensions."""
    mails = [
        (7, office.write("one", message_id="<a@x>")),
        (7, office.write("two")),
        (8, office.write("three", in_reply_to="<a@x>")),
    ]

    async def gmail(reader, writer):
        writer.write(b"* OK Gimap ready\r\n")
        extensions = b""
        async for request in reader:
            tag, _, command = request.strip().partition(b" ")
            if command.startswith(b"LOGIN"):
                extensions = b" X-GM-EXT-1"
            elif command == b"CAPABILITY":
                writer.write(b"* CAPABILITY IMAP4rev1%b\r\n" % extensions)
            elif command.startswith(b"EXAMINE"):
                writer.write(b"* OK [UIDVALIDITY 1]\r\n")
            elif command.startswith(b"UID SEARCH UID"):
                writer.write(b"* SEARCH 1 2 3\r\n")
            elif command.startswith(b"UID FETCH"):
                for uid in map(int, command.split()[2].split(b",")):
                    thread, mail = mails[uid - 1]
                    items = (
                        b"X-GM-THRID %d" % thread
                        if b"THRID" in command
                        else b"BODY[]<0> {%d}\r\n%b" % (len(mail), mail)
                    )
                    writer.write(
                        b"* %d FETCH (%b UID %d RFC822.SIZE %d)\r\n" % (uid, items, uid, len(mail))
                    )
            writer.write(tag + b" OK Success\r\n")
        writer.close()

    async with await asyncio.start_server(gmail, "127.0.0.1", 0) as server:
        url = f"imap://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        account = office.account(
            imap_url=url, allow_cleartext=True, session_keying="gmail_thread_id"
        )
        async with serving(recall, account, store=tmp_path):
            assert text((await office.sent(3))[-1]) == "one two three"
