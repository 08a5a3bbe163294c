from tests.email.office import ANN, BO, attachments, text
from tests.mattermost.people import messages
from tests.operating.site import Flaky
from threadwise import File
from threadwise.domain.conversation.commands import FAILED


async def test_a_failed_turn_asks_the_agent_again_under_the_same_id(cast, any_site):
    site, agent, channel = any_site, Flaky(), await cast.channel()
    async with site.serving(agent, mattermost=cast.table()):
        assert (await site.run("retry")).out == "Nothing has failed.\n"
        post = await cast.ann.say(channel, f"{cast.at} hello")
        (turn,) = (await site.settled(post))["jobs"]
        assert await site.report("retry") == {"failed": [turn]}
        assert (await site.run("retry", channel)).code == 1  # `why` takes a channel; this must not

        await site.report("retry", post)  # it fails again, with no second apology
        assert [job["state"] for job in (await site.settled(post))["jobs"]] == ["failed"]

        agent.is_mended = True
        link = f"{cast.url}/team/pl/{post}"
        assert await site.report("retry", link) == {"retried": [turn["id"]], "unknown": []}
        assert [job["state"] for job in (await site.settled(post))["jobs"]] == ["done"]

        code, out, err = await site.run("retry", post)
        assert (code, out) == (1, "")
        assert f"{post} names no failed turn or send" in err
    posts = await cast.bot.posts(channel)
    assert [(p["message"], p["root_id"]) for p in posts] == [(FAILED, post), ("re: hello", post)]
    assert [(each.id, each.attempt) for each in agent.turns] == [(turn["id"], n) for n in (1, 2, 3)]


async def test_a_refused_answer_and_a_refused_send_go_out_as_they_were(office, any_site):
    site, turns = any_site, []

    async def agent(turn):
        turns.append(turn)
        yield "Here it is."
        yield File("plan.txt", b"the plan", "text/plain")

    office.outgoing.rcpt_replies = {ANN: ["550 No such user"], BO: ["550 No such user"]}
    async with site.serving(agent, email=office.table()):
        await office.deliver(office.write())
        await site.settled(ANN)
        code, out, err = await site.run("send", "Disk full", "--to", BO, "--wait", 30)
        assert code == 1
        assert "550 No such user" in err
        assert len((await site.report("retry", "--all"))["retried"]) == 2
        assert (await site.settled(out.strip()))["state"] == "done"
        await site.settled(ANN)
        assert await site.report("retry") == {"failed": []}
    assert sorted((m["To"], text(m), attachments(m)) for m in office.outgoing.mails) == [
        (ANN, "Here it is.", {"plan.txt": b"the plan"}),
        (BO, "Disk full", {}),
    ]
    assert len(turns) == 1


async def test_without_a_gateway_they_run_at_the_next_start_in_their_order(cast, site):
    async with site.serving(Flaky(), mattermost=cast.table()):
        chat = await cast.ann.direct_chat_with(cast.bot)
        for words in ("one", "two"):
            await site.settled(await cast.ann.say(chat, words))
    assert (await site.run("retry", "--all", "an-id")).code == 2
    assert "when the gateway next starts" in (await site.run("retry", "--all")).out
    async with site.serving():
        assert messages(await cast.bot.has_posted(chat, 4))[2:] == ["re: one", "re: two"]
