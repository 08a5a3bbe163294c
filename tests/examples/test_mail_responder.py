from tests.email import conftest as fixtures
from tests.email.office import ANN, BO, CY, PASSWORD, text
from tests.examples.running import example

certificates, dovecot, office = fixtures.certificates, fixtures.dovecot, fixtures.office


async def respond(office, directory, *mails):
    """Deliver the mails, run the responder once, and return what it sent."""
    before = len(office.outgoing.mails)
    await office.deliver(*mails)
    async with example(
        "mail_responder.py",
        ready=False,
        MAIL_ADDRESS=office.bot,
        MAIL_PASSWORD=PASSWORD,
        IMAP_HOST="127.0.0.1",
        IMAP_PORT=office.imap_port,
        SMTP_HOST="127.0.0.1",
        SMTP_PORT=office.smtp_port,
        AUTHSERV_ID="mx.example.org",
        ALLOW="@example.org",
        STATE_FILE=directory / "state",
        SSL_CERT_FILE=office.certificates.ca_file,
    ) as child:
        assert await child.wait() == 0
    return office.outgoing.mails[before:]


async def test_it_remembers_a_conversation_from_one_run_to_the_next(office, tmp_path):
    (first,) = await respond(
        office,
        tmp_path,
        office.write(sender=CY),
        office.write(authentication_results=None),
        office.write(auto_submitted="auto-replied"),
        office.write(message_id="<plan@example.org>", cc=BO),
    )
    assert (first["In-Reply-To"], first["Subject"]) == ("<plan@example.org>", "Re: Plan")
    assert first.recipients == [ANN, BO]
    assert first["Date"].datetime
    quote = f"\n\nOn Monday, {office.bot} wrote:\n> {text(first)}"
    replies = [office.write(f"{new}{quote}", answering=first) for new in ("Go on", "!reset", "Hi")]
    later = await respond(office, tmp_path, office.write(), *replies)
    assert [text(mail)[:6] for mail in later] == ["Mail 1", "Mail 2", "I coun", "Mail 1"]
    assert "<strong>2</strong> new words" in later[1].get_body("html").get_content()


async def test_mail_over_the_hourly_limit_stays_unread(office, tmp_path):
    assert len(await respond(office, tmp_path, *(office.write() for _ in range(61)))) == 60
    assert await office.look("INBOX", lambda imap: imap.search(None, "UNSEEN")[1]) == [b"61"]
