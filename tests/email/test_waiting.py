"""Questions by mail."""

import time

from tests.email.office import ANN, BO, text
from tests.support.asking import Asker
from tests.support.running import serving
from tests.support.waiting import eventually
from threadwise import React
from threadwise.domain.conversation import commands


def quoting(mail, new_text):
    quote = "".join(f"> {line}\n" for line in text(mail).splitlines())
    return f"{new_text}\n\nOn Mon, 2 Mar 2026 at 10:15, Bot <{mail['From']}> wrote:\n{quote}"


async def test_only_the_new_text_of_an_authentic_mail_from_the_one_named_decides(office, tmp_path):
    asker = Asker(who=[BO, "absent@example.org"])
    async with serving(asker.agent, office.account(), store=tmp_path):
        question = await office.ask("deploy", cc=BO)
        assert sorted(question.recipients) == [ANN, BO]
        assert f"For {BO} to decide." in text(question)
        assert text(await office.ask("yes", answering=question)) == commands.MAY_NOT_DECIDE
        forged = office.write("yes", sender=BO, answering=question, authentication_results=None)
        await office.deliver(forged)
        await office.ask("Why?\n\nOn Monday, Ann wrote:\n> yes", sender=BO, answering=question)
        await office.ask("On Monday, Ann wrote:\n> yes", sender=BO, answering=question)
        assert asker.choices == []
        answer = await office.ask(quoting(question, "No."), sender=BO, answering=question)
    assert (text(answer), asker.choices) == ("chosen: no", [("no", BO)])
    assert ANN in answer.recipients


async def test_an_answer_while_the_gateway_is_down_counts_by_its_arrival_not_its_date(
    office, tmp_path
):
    asker = Asker(expires_seconds=3)
    async with serving(asker.agent, office.account(), store=tmp_path):
        first = await office.ask("deploy", subject="First")
        second = await office.ask("deploy", subject="Second", sender=BO)
    shown_at = time.time()
    await office.deliver(office.write("yes", answering=first, date="1 Jan 2100 00:00 +0000"))
    await asker.expiry(shown_at + 1)  # arrival is told in whole seconds
    await office.deliver(office.write("yes", answering=second, sender=BO, date=second["Date"]))
    async with serving(asker.agent, office.account(), store=tmp_path):
        await eventually(lambda: len(asker.choices) == 2)
    assert set(asker.choices) == {("yes", ANN), (None, None)}


async def test_what_is_no_address_fails_the_turn(office, tmp_path, caplog):
    async with serving(Asker(who=["@example.org", "bo"]).agent, office.account(), store=tmp_path):
        assert text(await office.ask("deploy")) == commands.FAILED
    assert "'bo', who is unknown" in caplog.text


async def test_a_reaction_is_not_mailed(office, tmp_path):
    async def agent(turn):
        yield React("👀")
        yield "seen"

    async with serving(agent, office.account(), store=tmp_path):
        assert text(await office.ask()) == "seen"
