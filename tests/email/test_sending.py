import asyncio
import sqlite3
from contextlib import closing

import pytest

from tests.email.office import ANN, BO, CY, attachments, recall, text
from tests.support.proxy import Proxy
from tests.support.running import serving
from tests.support.waiting import eventually
from threadwise import File, Gateway, UnknownTarget


def errors(directory):
    with closing(sqlite3.connect(directory / "state.db")) as database:
        return [
            error for (error,) in database.execute("SELECT error FROM jobs WHERE error IS NOT NULL")
        ]


@pytest.mark.parametrize("reply", ["451 try later", "hang up"])
async def test_a_resend_keeps_its_message_id_and_does_not_ask_the_agent_again(
    office, tmp_path, reply
):
    turns = []

    async def agent(turn):
        turns.append(turn)
        return "hi"

    outgoing = office.outgoing
    outgoing.data_replies = [reply]
    async with serving(agent, office.account(), store=tmp_path):
        await office.deliver(office.write())
        await eventually(lambda: len(outgoing.refused_data + outgoing.mails) == 2)
    first, second = outgoing.refused_data + outgoing.mails
    assert (first["Message-ID"], len(turns)) == (second["Message-ID"], 1)


async def test_a_5xx_is_recorded_and_not_retried(office, tmp_path):
    office.outgoing.data_replies = ["554 looks like spam"]
    async with serving(recall, office.account(session_keying="sender"), store=tmp_path):
        await office.deliver(office.write("one"))
        assert text(await office.ask("two")) == "one two"
    assert errors(tmp_path) == ["not delivered: SMTP 554 looks like spam"]


async def test_after_a_partial_refusal_only_the_deferred_recipient_is_tried_again(
    office, tmp_path, caplog
):
    office.outgoing.rcpt_replies = {ANN: ["450 greylisted"], CY: ["550 no such user"]}
    async with serving(recall, office.account(), store=tmp_path):
        await office.ask(cc=f"{BO}, {CY}")
        first, second = await office.sent(2)
    assert (first.recipients, second.recipients) == ([BO], [ANN])
    assert first["Message-ID"] == second["Message-ID"]
    assert f"{CY}: 550 no such user" in caplog.text


async def test_a_mail_too_large_for_the_server_goes_without_its_largest_file(office, tmp_path):
    async def agent(turn):
        yield File("small", b"1")
        yield File("large", b"12345")

    office.outgoing.data_replies = ["552 too large"]
    async with serving(agent, office.account(), store=tmp_path):
        answer = await office.ask()
    assert (list(attachments(answer)), text(answer)) == (
        ["small"],
        "The server refused to take: large",
    )


async def test_a_bounce_is_recorded_on_the_send_and_not_answered(office, tmp_path):
    async with serving(recall, office.account(), store=tmp_path):
        answer = await office.ask()
        await office.deliver(
            b"From: MAILER-DAEMON@example.org\r\nMessage-ID: <dsn@x>\r\nSubject: Undelivered Mail\r\n"
            b"Content-Type: multipart/report; report-type=delivery-status; boundary=b\r\n\r\n"
            b"--b\r\nContent-Type: text/rfc822-headers\r\n\r\nMessage-ID: %b\r\n--b--\r\n"
            % answer["Message-ID"].encode()
        )
        (error,) = await eventually(lambda: errors(tmp_path))
    assert error.startswith("bounced: <dsn@x>")
    assert len(office.outgoing.mails) == 1


async def test_a_copy_goes_to_the_sent_folder(office, tmp_path):
    async with serving(recall, office.account(recheck_seconds=600), store=tmp_path):
        answer = await office.ask()
    assert (
        await office.look("Sent", lambda imap: imap.fetch("1:*", "BODY.PEEK[]")[1][0][1])
        == answer.raw
    )


async def test_a_copy_is_saved_though_the_imap_connection_was_lost_meanwhile(office, tmp_path):
    async def agent(turn):
        proxy.cut()
        return "hello"

    async with Proxy(office.imap_port) as proxy:
        account = office.account(imap_url=f"imaps://127.0.0.1:{proxy.port}")
        async with serving(agent, account, store=tmp_path):
            answer = await office.ask()
    copy = await office.look("Sent", lambda imap: imap.fetch("1:*", "BODY.PEEK[]")[1][0][1])
    assert copy == answer.raw


async def test_a_very_long_answer_goes_whole_as_plain_text(office, tmp_path):
    async def agent(turn):
        yield "- a\n" * 30_000
        yield File("a.txt", b"a")

    async with serving(agent, office.account(), store=tmp_path):
        answer = await office.ask()
    assert text(answer).count("- a") == 30_000
    assert answer.get_body(("html",)) is None
    assert attachments(answer) == {"a.txt": b"a"}


async def test_a_thread_that_the_bot_starts_is_found_again_by_its_anchor(office, tmp_path):
    async def agent(turn):
        return " ".join(entry.text for entry in turn.history)

    async with serving(agent, office.account(home_address=ANN), store=tmp_path) as gateway:
        await gateway.send("disk full", to="home", subject="Alert")
        await office.sent(1)
        await gateway.send("another", to=ANN, subject="Alert")
        alert, _ = await office.sent(2)
        assert (alert.recipients, alert["Subject"], alert["In-Reply-To"]) == ([ANN], "Alert", None)
        assert alert["Auto-Submitted"] == "auto-generated"
        answer = await office.ask(
            subject="Re: Alert", references=f"{alert['References']} <rewritten@relay>"
        )
    assert text(answer) == "disk full"


async def test_a_send_to_a_session_replies_to_its_latest_mail_sent_or_received(office, tmp_path):
    async def agent(turn):
        return turn.session

    async with serving(agent, office.account(), store=tmp_path) as gateway:
        answer = await office.ask(cc=BO)
        await office.ask(subject="A newer decoy")
        await gateway.send("news", session=text(answer))
        news = (await office.sent(3))[-1]
    assert (news["In-Reply-To"], news["Subject"], news.recipients) == (
        answer["Message-ID"],
        "Re: Plan",
        [ANN, BO],
    )


async def test_a_target_that_is_unknown_or_ambiguous_is_an_error(office, tmp_path):
    async with serving(recall, office.account(), store=tmp_path) as gateway:
        for sender in (ANN, BO):
            await office.ask(sender=sender, message_id="<same@x>", references="<only-cited@x>")
        for target, problem in [
            ({}, "needs a target"),
            ({"to": "home"}, "home_address is not set"),
            ({"to": f"{ANN}\r\nBcc: {BO}"}, "needs a session"),
            ({"session": "nope"}, "no session"),
            ({"thread": "<only-cited@x>"}, "no session has"),
            ({"thread": "<same@x>"}, "several sessions"),
        ]:
            with pytest.raises(UnknownTarget, match=problem):
                await gateway.send("lost", **target)


async def test_parts_fold_into_one_mail_which_a_shutdown_flushes(office, tmp_path):
    async with serving(
        recall, office.account(fold_window_seconds=600, fold_max_wait_seconds=600), store=tmp_path
    ) as gateway:
        thread = (await office.ask())["Message-ID"]
        await gateway.send("one", thread=thread)
        for _ in range(2):
            await gateway.send("two", files=[File("a", b"a")], thread=thread, key="k")
        await asyncio.sleep(0.2)
        assert len(office.outgoing.mails) == 1
    _, folded = office.outgoing.mails
    assert (text(folded), attachments(folded)) == ("one\n\ntwo", {"a": b"a"})


async def test_a_fold_outlasts_a_crash(office, tmp_path):
    account = office.account(fold_window_seconds=600, fold_max_wait_seconds=2)
    gateway = Gateway(agent=recall, accounts=[account], store=tmp_path)
    running = asyncio.create_task(gateway.serve())
    await gateway.ready()
    await gateway.send("one", to=ANN)
    running.cancel()
    await asyncio.wait([running])
    async with serving(recall, account, store=tmp_path):
        assert text(*await office.sent(1)) == "one"
