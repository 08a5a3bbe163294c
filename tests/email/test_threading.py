"""Checked on the bytes that the SMTP server received."""

import asyncio
from base64 import b64encode

import pytest

from tests.email.office import ANN, BO, CY, recall, text
from tests.support.running import serving


async def test_a_reply_to_an_older_thread_is_not_drawn_to_a_newer_decoy_even_after_a_restart(
    office, tmp_path
):
    async with serving(recall, office.account(), store=tmp_path):
        older = await office.ask("old", message_id="<old@x>")
        await office.ask("decoy")
    async with serving(recall, office.account(), store=tmp_path):
        answer = await office.ask(
            "more", subject="Re: Plan", answering=older, message_id="<more@x>"
        )
    assert (text(answer), answer["In-Reply-To"], answer["Subject"]) == (
        "old more",
        "<more@x>",
        "Re: Plan",
    )
    assert answer["References"].split() == ["<old@x>", older["Message-ID"], "<more@x>"]


async def test_two_mails_in_flight_from_one_sender_each_get_their_own_answer(office, tmp_path):
    second_is_done = asyncio.Event()

    async def agent(turn):
        if turn.message.text == "first":
            await second_is_done.wait()
        return turn.message.text

    async with serving(agent, office.account(), store=tmp_path):
        await office.deliver(office.write("first", subject="A", message_id="<a@x>", cc=BO))
        await office.ask("second", subject="B", message_id="<b@x>")
        second_is_done.set()
        mails = await office.sent(2)
    assert [(text(m), m["Subject"], m["In-Reply-To"], m.recipients) for m in mails] == [
        ("second", "Re: B", "<b@x>", [ANN]),
        ("first", "Re: A", "<a@x>", [ANN, BO]),
    ]


def outlook(conversation, replies=0):
    return b64encode(conversation * 22 + b"12345" * replies).decode()


@pytest.mark.parametrize(
    ("first", "second", "together"),
    [
        ({"message_id": "<b@x>", "references": "<a@x>"}, {"in_reply_to": "<b@x>"}, True),
        ({"references": "<unseen@x>"}, {"references": "<unseen@x>"}, True),
        ({"references": "<a@x> <unseen@x>"}, {"references": "<unseen@x>"}, True),
        ({"in_reply_to": "<late@x>"}, {"message_id": "<late@x>"}, True),
        ({"message_id": "<a@x>"}, {"in_reply_to": "<a@x>", "subject": "Something else"}, True),
        ({"message_id": "<a.long@x>"}, {"references": "<a.\r\n long@x>", "subject": "Other"}, True),
        ({"thread_index": outlook(b"a")}, {"thread_index": outlook(b"a", 2)}, True),
        ({"thread_index": outlook(b"a")}, {"thread_index": outlook(b"b", 2)}, False),
        ({"message_id": None}, {"message_id": None, "subject": "Re: Plan"}, False),
        ({"message_id": "<A@x>"}, {"in_reply_to": "<a@x>", "subject": "Other"}, False),
        ({"subject": "Re: Invoice"}, {"subject": "Re: Invoice", "sender": BO}, False),
        ({"message_id": "<a@x>"}, {"in_reply_to": "<a@x>", "sender": "ANN@Example.org"}, True),
    ],
)
async def test_which_mails_share_a_thread(office, tmp_path, first, second, together):
    async with serving(recall, office.account(), store=tmp_path):
        await office.ask("one", **first)
        assert text(await office.ask("two", **second)) == ("one two" if together else "two")


async def test_citing_someone_elses_mail_opens_neither_their_history_nor_their_recipients(
    office, tmp_path
):
    async with serving(recall, office.account(), store=tmp_path):
        anns = await office.ask("secret", cc=CY)
        bos = await office.ask("what did she say?", sender=BO, answering=anns)
        assert (text(bos), bos.recipients) == ("what did she say?", [BO])
        again = await office.ask("more", answering=anns)
        assert text(again) == "secret more"


async def test_a_reply_through_a_relay_that_rewrote_the_id_is_found_by_its_subject(
    office, tmp_path
):
    async with serving(recall, office.account(), store=tmp_path):
        await office.ask("one", cc=BO)
        assert (
            text(await office.ask("two", subject="AW: Plan", in_reply_to="<r1@relay>", cc=BO))
            == "one two"
        )
        assert (
            text(await office.ask("adds Cy", subject="Re: Plan", in_reply_to="<r2@relay>", cc=CY))
            == "adds Cy"
        )
        assert (
            text(await office.ask("ambiguous", subject="Re: Plan", in_reply_to="<r3@relay>"))
            == "ambiguous"
        )


async def test_subject_keying_ignores_prefixes_in_any_language(office, tmp_path):
    subjects = ["Plan", "Re: Plan", "AW: WG: plan", "SV: Plan", "回复: Plan", "Re[2]: Fwd: Plan"]
    async with serving(recall, office.account(session_keying="subject"), store=tmp_path):
        answers = [await office.ask(str(n), subject=subject) for n, subject in enumerate(subjects)]
        assert text(answers[-1]) == "0 1 2 3 4 5"
        assert text(await office.ask("new", subject="Planning")) == "new"
    assert [answer["Subject"] for answer in answers] == [
        *("Re: Plan", "Re: Plan", "Re: WG: plan", "Re: Plan", "Re: Plan", "Re: Fwd: Plan")
    ]


async def test_sender_keying_has_one_history_but_each_answer_has_its_own_headers(office, tmp_path):
    async with serving(recall, office.account(session_keying="sender"), store=tmp_path):
        await office.ask("one", subject="A", message_id="<a@x>")
        answer = await office.ask("two", subject="B", message_id="<b@x>")
    assert (text(answer), answer["Subject"], answer["References"]) == ("one two", "Re: B", "<b@x>")


async def test_gmail_keying_on_another_server_warns_and_acts_as_thread(office, tmp_path, caplog):
    async with serving(recall, office.account(session_keying="gmail_thread_id"), store=tmp_path):
        first = await office.ask("one")
        assert text(await office.ask("two", answering=first)) == "one two"
    assert "has no Gmail thread ids" in caplog.text


async def test_references_keep_the_root_and_the_most_recent_and_long_ids_stay_plain(
    office, tmp_path
):
    ids = [f"<{n}@x>" for n in range(30)]
    long_id = f"<{'A' * 90}@outlook.example>"
    account = office.account(display_name="Íris Sloane, Assistant")
    async with serving(recall, account, store=tmp_path):
        answer = await office.ask(references=" ".join(ids), message_id=long_id)
    assert answer["References"].split() == [ids[0], *ids[-18:], long_id]
    assert f"In-Reply-To: {long_id}\r\n".encode() in answer.raw
    assert answer.raw.isascii()
    assert [(a.display_name, a.addr_spec) for a in answer["From"].addresses] == [
        ("Íris Sloane, Assistant", office.bot)
    ]
    assert answer["Auto-Submitted"] == "auto-replied"


@pytest.mark.parametrize(
    "subject",
    [
        "=?utf-8?q?hi=0D=0ABcc:_eve@evil.example?=",
        "=?utf-8?q?=3D=3Futf-8=3Fq=3Fhi=3D0ABcc:=5Feve@evil.example=3F=3D?=",
    ],
)
async def test_no_decoded_header_can_add_a_line(office, tmp_path, subject):
    async with serving(recall, office.account(), store=tmp_path):
        answer = await office.ask(subject=subject)
    assert b"\nBcc" not in answer.raw
    assert answer.recipients == [ANN]
