import pytest
from aiohttp import web
from attrs import evolve

from tests.email.office import ANN, PASSWORD, text
from tests.setup.commands import terminal, web_server
from tests.support.dovecot import Dovecot
from tests.support.running import process
from tests.support.signing import Key, publishing
from threadwise.adapters.email.reading import read
from threadwise.domain.email.stamps import Stamp, usual_stamp

FOREIGN = "mx.hoster.example; dmarc=pass header.from=example.org"


def flags(office):
    table = office.table()
    keys = ("address", "imap_url", "smtp_url", "ca_file")
    return ["email", "--allow", ANN, *(f"--{key.replace('_', '-')}={table[key]}" for key in keys)]


async def test_from_nothing_to_an_answer_with_the_id_from_the_inbox(cli, office):
    await office.deliver(
        office.write(), office.write(), office.write(authentication_results=FOREIGN)
    )
    cli.export(MAIL_PASSWORD=PASSWORD)
    code, output = await cli.run("init", *flags(office))
    assert code == 0
    assert "2 of the last 3 mails were stamped by mx.example.org" in output
    assert cli.written()["email"]["trusted_authserv_ids"] == ["mx.example.org"]
    assert PASSWORD not in output + cli.file.read_text()

    report = await cli.check()
    assert (report.code, report.problems) == (0, [("warning", "senders")])
    assert f"mail from {ANN} is allowed but" in report.about("senders")
    assert await office.look("INBOX", lambda imap: imap.search(None, "UNSEEN")[1]) == [b"1 2 3"]
    assert office.outgoing.mails == []

    cli.export(THREADWISE_EMAIL__FOLD_WINDOW_SECONDS="0")
    async with process(cli.folder):
        assert (await cli.check()).code == 0
        assert text(await office.ask("new")).startswith("You said: new")


async def test_the_id_of_another_domain_is_shown_but_has_to_be_typed(cli, office):
    await office.deliver(office.write(authentication_results=FOREIGN))
    cli.export(MAIL_PASSWORD=PASSWORD)
    code, output = await cli.run("init", *flags(office))
    assert (code, cli.file.exists()) == (2, False)
    assert "--trust: is required" in output

    async with terminal("init", *flags(office)) as screen:
        await screen.answer("stamped by mx.hoster.example")
        await screen.answer("needs an answer", "mx.hoster.example")
        await screen.answer("The agent")
        assert await screen.exit_code() == 0
    assert cli.written()["email"]["trusted_authserv_ids"] == ["mx.hoster.example"]


async def test_a_wrong_password_writes_nothing(cli, office):
    cli.export(MAIL_PASSWORD="not-this-one")
    code, output = await cli.run("init", *flags(office))
    assert (code, list(cli.folder.iterdir())) == (1, [])
    assert output.count("fix: correct password or username") == 2
    assert "not-this-one" not in output


async def test_faults_of_the_connection(cli, office, dovecot, closed_port):
    untrusting = {key: value for key, value in office.table().items() if key != "ca_file"}
    report = await cli.check(email=untrusting)
    assert (report.code, report.problems) == (1, [("fault", "IMAP"), ("fault", "SMTP")])
    assert "set ca_file" in report.about("IMAP")
    assert "set ca_file" in report.about("SMTP")

    urls = {
        "imap_url": f"imaps://127.0.0.1:{dovecot.port}",
        "smtp_url": f"smtps://127.0.0.1:{closed_port}",
    }
    report = await cli.check(email=office.table(**urls))
    assert "does not speak TLS" in report.about("IMAP")
    assert "correct the host and port in smtp_url" in report.about("SMTP")

    # Each side waits for the other to speak first.
    plain = office.table()["imap_url"].replace("imaps:", "imap:")
    report = await cli.check(email=office.table(imap_url=plain, timeout_seconds=1))
    assert "see that the scheme fits the port in imap_url" in report.about("IMAP")

    report = await cli.check(email=office.table(mailbox="Nowhere"))
    assert report.problems == [("fault", "mailbox")]


async def test_no_idle_is_a_warning(cli, office, dovecot, certificates):
    with Dovecot(certificates, PASSWORD, "imap_capability = IMAP4rev1 UIDPLUS\n") as plain:
        office.imap_port = plain.tls_port
        await office.deliver(office.write())
        report = await cli.check(email=office.table())
    assert (report.code, report.problems) == (0, [("warning", "IDLE")])
    assert "poll_seconds" in report.about("IDLE")


@pytest.mark.parametrize(
    ("sender", "stamp", "status", "fix"),
    [
        (ANN, FOREIGN, "fault", 'set trusted_authserv_ids = ["mx.hoster.example"]'),
        (ANN, "spf=pass smtp.mailfrom=example.org", "fault", "set trust_topmost"),
        (ANN, None, "fault", "have your server write"),
        ("welcome@hoster.example", None, "warning", "have your server write"),
    ],
)
async def test_trusted_ids_that_fit_no_mail(cli, office, sender, stamp, status, fix):
    await office.deliver(office.write(sender=sender, authentication_results=stamp))
    report = await cli.check(email=office.table())
    assert report.problems == [(status, "senders")]
    assert fix in report.about("senders")


async def test_a_refresh_token_that_a_check_uses_up_is_handed_to_the_gateway(cli, office, dovecot):
    issued = ["refresh-0"]

    async def single_use(request):
        if (await request.post())["refresh_token"] != issued[-1]:
            return web.json_response({"error": "invalid_grant"}, status=400)
        issued.append(f"refresh-{len(issued)}")
        return web.json_response({"access_token": PASSWORD, "refresh_token": issued[-1]})

    async with web_server(single_use, office.certificates.for_server) as url:
        table = office.table(
            oauth_token_url=url, oauth_client_id="c", oauth_refresh_token=issued[0]
        )
        del table["password"]
        cli.configure(email=table)
        async with process(cli.folder):
            assert (await cli.check()).code == 0
        async with process(cli.folder):
            assert text(await office.ask()).startswith("re: hello")


@pytest.mark.parametrize(
    ("topmost", "stamp"),
    [
        (["mx1.a.org", "mx2.a.org", "evil.org"], Stamp(("mx1.a.org", "mx2.a.org"), 2)),
        (["mx.a1.org", "mx.a2.org"], None),
        (["evil.org", None, None], None),
        (["*.org", "*.org"], None),
        ([], None),
    ],
)
def test_an_id_is_suggested_only_if_it_tops_most_mail(topmost, stamp):
    def stamped(server):
        headers = (f"{server}; spf=pass", "below.org; spf=pass") if server else ()
        return evolve(read(b"From: ann@a.org\r\n\r\n"), authentication_results=headers)

    assert usual_stamp(list(map(stamped, topmost))) == stamp


async def test_review_names_its_folders_and_makes_none(cli, office):
    await office.look("INBOX", lambda imap: imap.create("Gel&APY-scht&-so"))
    report = await cli.check(email=office.table(review="drafts", sent_mailbox="Gelöscht&so"))
    assert report.about("sent folder").startswith("Gelöscht&so")
    assert "none yet, so Drafts will be used" in report.about("drafts folder")
    assert not await office.look("Drafts", lambda imap: True)

    report = await cli.check(email=office.table(drafts_mailbox="Inbox"))
    assert "must be another folder than mailbox" in str(report.findings)


async def test_a_way_in_for_colleagues_is_proposed_and_then_tried(cli, office):
    key = Key()
    received = f"from a (a [192.0.2.1]) (Authenticated sender: {ANN}) by mx with ESMTPSA id 4"
    await office.deliver(key.sign(office.write(authentication_results=None, received=received)))
    report = await cli.check(email=office.table())
    assert 'trust_logins = "named"; or set verify_dkim = ["@example.org"]' in report.about(
        "senders"
    )
    assert (await cli.check(email=office.table(trust_logins="named"))).problems == []
    async with publishing(key, "example.org") as dns:
        table = office.table(verify_dkim=["@example.org"], dns_server=dns.address)
        assert (await cli.check(email=table | {"trusted_authserv_ids": []})).problems == []
        dns.is_failing = True
        assert (await cli.check(email=table)).problems == [("fault", "DKIM")]
