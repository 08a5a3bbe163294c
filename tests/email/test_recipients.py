"""Checked on the bytes that the SMTP server received."""

import pytest

from tests.email.office import ANN, BO, CY, recall, text
from tests.support.running import serving


@pytest.mark.parametrize(
    ("settings", "headers", "to", "cc"),
    [
        ({}, {"to": f"BOT, {BO}", "cc": f"Cy <{CY}>, BO@example.org, {ANN}"}, ANN, [BO, CY]),
        ({"aliases": ["help@example.org"]}, {"to": "Help+urgent@example.org", "cc": BO}, ANN, [BO]),
        ({"reply_all": False}, {"cc": BO}, ANN, []),
        ({"max_cc": 1}, {"cc": f"{BO}, {CY}"}, ANN, [BO]),
        ({}, {"bcc": BO}, ANN, []),
        ({}, {"reply_to": BO}, BO, []),
        ({}, {"reply_to": "eve@evil.example"}, ANN, []),
        ({}, {"reply_to": "BOT"}, ANN, []),
        ({}, {"to": CY, "cc": BO, "reply_to": BO}, ANN, []),
        ({"home_address": CY}, {}, ANN, []),
        ({}, {"cc": f'a@[, team: {BO}; "'}, ANN, [BO]),
    ],
)
async def test_who_gets_the_answer(office, tmp_path, settings, headers, to, cc):
    async with serving(recall, office.account(**settings), store=tmp_path):
        answer = await office.ask(
            **{name: value.replace("BOT", office.bot) for name, value in headers.items()}
        )
    assert (answer["To"], answer["Cc"], answer["Bcc"]) == (to, ", ".join(cc) or None, None)
    assert answer.recipients == [to, *cc]


async def test_someone_taken_off_cc_stays_off(office, tmp_path):
    async with serving(recall, office.account(), store=tmp_path) as gateway:
        first = await office.ask(cc=f"{BO}, {CY}")
        await office.ask(answering=first, cc=BO)
        await gateway.send("later", thread=first["Message-ID"])
        mails = await office.sent(3)
    assert [mail.recipients for mail in mails] == [[ANN, BO, CY], [ANN, BO], [ANN, BO]]


@pytest.mark.parametrize("keying", ["sender", "subject"])
async def test_where_one_history_spans_threads_cc_keeps_only_those_on_every_mail(
    office, tmp_path, keying
):
    async with serving(recall, office.account(session_keying=keying), store=tmp_path):
        answers = [await office.ask(cc=cc) for cc in (BO, f"{BO}, {CY}", None, BO)]
    assert [answer.recipients for answer in answers] == [[ANN, BO], [ANN, BO], [ANN], [ANN]]


REFUSED = [
    {"sender": "ann@example.org <eve@example.net>"},
    {"sender": '"Ann <ann@example.org>" <eve@example.net>'},
    {"sender": f"{ANN}, {BO}"},
    {"sender": "ann@evil-example.org"},
    {"sender": "ann@sub.example.org"},
    {"authentication_results": None},
    {"authentication_results": "mx.evil.example; dmarc=pass header.from=example.org"},
    {
        "authentication_results": "mx.example.org; spf=pass smtp.mailfrom=evil.example; dmarc=fail header.from=example.org"
    },
    {"auto_submitted": "auto-replied"},
    {"return_path": "<>"},
    {"precedence": "bulk"},
    {"list_id": "Chat <chat.example.org>"},
]


async def test_forged_strange_and_machine_mail_gets_no_answer_and_reaches_no_agent(
    office, tmp_path, caplog
):
    account = office.account(session_keying="sender", allow_lists=["support.example.org"])
    async with serving(recall, account, store=tmp_path):
        await office.deliver(
            *(office.write("unwanted", **headers) for headers in [*REFUSED, {"sender": office.bot}])
        )
        await office.ask("person", auto_submitted="no")
        await office.ask("group", list_id="<Support.example.org>", precedence="list")
    assert [text(mail) for mail in office.outgoing.mails] == ["person", "person group"]
    assert caplog.text.count("an allowed sender failed authentication") == 3
    assert not any(b"unwanted" in path.read_bytes() for path in tmp_path.iterdir())


async def test_a_forged_copy_does_not_shadow_the_real_mail(office, tmp_path):
    async with serving(recall, office.account(), store=tmp_path):
        await office.deliver(office.write("pay", message_id="<a@x>", authentication_results=None))
        assert text(await office.ask("pay", message_id="<a@x>")) == "pay"


async def test_reply_to_opens_no_history_that_spans_threads(office, tmp_path):
    async with serving(recall, office.account(session_keying="sender"), store=tmp_path):
        await office.ask("private")
        assert (await office.ask("new topic", reply_to=BO)).recipients == [ANN]


async def test_a_private_send_that_is_still_folding_is_not_shown_to_cc(office, tmp_path):
    account = office.account(session_keying="sender", fold_window_seconds=600)
    async with serving(recall, account, store=tmp_path) as gateway:
        await office.ask(cc=CY)
        await gateway.send("your salary", to=ANN)
        assert (await office.ask("again", cc=CY)).recipients == [ANN]


async def test_someone_added_while_a_send_is_folding_does_not_get_it(office, tmp_path):
    async with serving(recall, office.account(fold_window_seconds=600), store=tmp_path) as gateway:
        first = await office.ask()
        await gateway.send("for Ann", thread=first["Message-ID"])
        await office.ask("adding Cy", answering=first, cc=CY)
    assert (text(office.outgoing.mails[-1]), office.outgoing.mails[-1].recipients) == (
        "for Ann",
        [ANN],
    )


async def test_a_mail_that_also_comes_through_an_allowed_list_is_answered_once(office, tmp_path):
    async with serving(
        recall,
        office.account(allow_lists=["support.example.org"], session_keying="sender"),
        store=tmp_path,
    ):
        await office.ask("one", message_id="<a@x>")
        await office.deliver(
            office.write(
                "one\nfooter",
                message_id="<a@x>",
                subject="[support] Plan",
                list_id="<support.example.org>",
            )
        )
        assert text(await office.ask("two")) == "one two"
