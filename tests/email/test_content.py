"""Checked on the bytes that the SMTP server received."""

import asyncio

from tests.email.office import ANN, BO, attachments, recall, text
from tests.support.running import serving
from threadwise import File, Limits, Notice

REPORT = File("Résumé.pdf", bytes(range(256)), "application/pdf")


async def test_one_turn_is_one_mail_with_its_body_and_every_file(office, tmp_path):
    async def agent(turn):
        yield Notice("Searching")
        yield "**Here** <b>"
        await asyncio.sleep(1.2)  # long enough to be streamed in a chat
        for file in (
            *turn.message.files,
            File("b.txt", b"b\n", "text/plain"),
            File("c.eml", b"c", "message/rfc822"),
        ):
            yield file
        yield "\n.\nthey are"

    async with serving(agent, office.account(), store=tmp_path):
        await office.ask(files=[REPORT], cc=BO)
    (mail,) = office.outgoing.mails
    assert text(mail) == "**Here** <b>\n.\nthey are"
    assert "<strong>Here</strong> &lt;b&gt;" in mail.get_body(("html",)).get_content()
    assert attachments(mail) == {REPORT.name: REPORT.data, "b.txt": b"b\n", "c.eml": b"c"}
    assert (mail.recipients, mail.logged_in) == ([ANN, BO], True)


async def test_a_file_that_the_recipients_have_is_named_instead_of_attached(office, tmp_path):
    async def agent(turn):
        yield File(
            "r.pdf",
            b"v2" if turn.message.text == "revise" else b"v1",
            resend=turn.message.text == "resend",
        )

    async with serving(agent, office.account(), store=tmp_path):
        first = await office.ask("first")
        again, resent, revised = [
            await office.ask(t, answering=first) for t in ("again", "resend", "revise")
        ]
        for_bo = await office.ask("again", answering=first, cc=BO)
        elsewhere = await office.ask("again", subject="Other")
    assert (attachments(again), text(again)) == ({}, "Sent earlier in this thread: r.pdf")
    assert [attachments(m)["r.pdf"] for m in (first, resent, revised, for_bo, elsewhere)] == [
        b"v1",
        b"v1",
        b"v2",
        b"v1",
        b"v1",
    ]


async def test_a_failure_and_a_commands_result_are_one_mail_to_the_sender_alone(office, tmp_path):
    async def agent(turn):
        raise RuntimeError

    async with serving(agent, office.account(), store=tmp_path, limits=Limits(agent_attempts=1)):
        mails = [await office.ask(request, cc=BO) for request in ("hello", "!reset\n\n-- \nAnn")]
    assert [(text(mail), mail.recipients) for mail in mails] == [
        ("Sorry, I could not answer that.", [ANN]),
        ("I have forgotten this conversation.", [ANN]),
    ]


async def test_the_agent_gets_the_new_text_and_only_unseen_quotes_as_context(office, tmp_path):
    turns = []

    async def agent(turn):
        turns.append(turn)
        return "The **budget** is 4,000."

    seen = "Thanks.\n\nOn Monday, 1 June 2026, Bot <bot@example.org> wrote:\n> The budget\n> is 4,000.\n>\n> > hello\n"
    unseen = (
        "Is that right?\n\nOn Monday, 1 June 2026, Bo <bo@example.org> wrote:\n> Budget: 9,000\n"
    )
    async with serving(agent, office.account(), store=tmp_path):
        first = await office.ask("hello")
        for body in (seen, unseen):
            await office.ask(body, answering=first)
    assert (turns[1].message.text, turns[1].context) == ("Thanks.", ())
    assert (turns[2].message.text, turns[2].context[0].kind) == ("Is that right?", "quote")
    assert "Budget: 9,000" in turns[2].context[0].text


async def test_bad_mail_is_read_as_far_as_it_can_be_and_blocks_nothing(office, tmp_path):
    def raw(headers, body):
        head = office.write(subject="=?utf-8?B?Q?=", message_id="<").partition(b"Content-Type")[0]
        return head + headers + b"\r\n\r\n" + body + b"\r\n"

    async with serving(recall, office.account(session_keying="sender"), store=tmp_path):
        await office.deliver(
            raw(b"Content-Type: text/plain; charset=unknown-8bit", "café".encode()),
            raw(b"Content-Type: text/html; name*", b"<p>only <b>html</b></p>"),
            raw(
                b"Content-Type: multipart/mixed; boundary=b",
                b"--b\r\nContent-Type: message/rfc822\r\n\r\nSubject: inner\r\n\r\nx\r\n--b\r\n\r\nafter\r\n--b--",
            ),
        )
        last = text((await office.sent(3))[-1])
    assert last.startswith("café only html")
    assert "after" in last


async def test_a_mail_past_the_size_or_nesting_limit_gets_a_refusal(office, tmp_path):
    nested = b"".join(
        b"Content-Type: multipart/mixed; boundary=b%d\r\n\r\n--b%d\r\n" % (n, n) for n in range(100)
    )
    large = [File("big.bin", bytes(200_000))]
    async with serving(recall, office.account(max_mail_bytes=100_000), store=tmp_path):
        await office.deliver(office.write(files=large, sender="eve@evil.example"))
        refusal = await office.ask(files=large, cc=BO, message_id="<big@x>")
        await office.deliver(office.write().partition(b"Content-Type")[0] + nested)
        await office.sent(2)
        await office.ask("fine")
    assert (refusal.recipients, refusal["In-Reply-To"]) == ([ANN], "<big@x>")
    too_large, too_deep, fine = map(text, office.outgoing.mails)
    assert too_large == "I could not read your mail: it is larger than 100,000 bytes."
    assert too_deep.startswith("I could not read your mail: ")
    assert fine == "fine"


async def test_the_same_mail_twice_is_answered_once_but_different_mails_with_one_id_twice(
    office, tmp_path
):
    mail = office.write("once", message_id="<a@x>")
    async with serving(recall, office.account(session_keying="sender"), store=tmp_path):
        await office.deliver(
            mail, b"Received: by another route\r\n" + mail, office.write("two", message_id="<a@x>")
        )
        await office.deliver(
            office.write("three", message_id=None), office.write("four", message_id=None)
        )
        assert text((await office.sent(4))[3]) == "once two three four"
