"""What an operator sees of questions, timers and bursts, and does about them."""

import asyncio
from html import escape

import pytest

from tests.email.office import ANN, BO
from tests.mattermost.people import messages
from tests.operating.asking import Asker, has_shown
from tests.operating.site import Flaky
from tests.operating.test_replay import is_unchanged, replayed, verdicts
from tests.support.waiting import eventually
from threadwise import React
from threadwise.domain.conversation import commands

MARKUP = "<b>ship</b>\x1b[31m"
GATHER_SECONDS = 1


async def page_of(site, query):
    async with site.client() as client:
        listing = await (await client.get("", params={"q": query})).text()
        link = listing.partition('class="card" href="')[2].partition('"')[0]
        return await (await client.get(link)).text()


async def test_who_decided_what_shows_from_the_request_the_post_and_the_answer(cast, any_site):
    site, channel = any_site, await cast.channel()
    agent = Asker(who=[cast.bo.id], options=[])
    async with site.serving(agent, http=True, mattermost=cast.table()):
        root = await cast.ann.say(channel, f"{cast.at} ask deploy")
        waiting = (await site.settled(root))["jobs"][0]["question"]
        assert (waiting["state"], waiting["who"], waiting["by"]) == ("open", [cast.bo.id], None)
        assert f"is open until {waiting['expires_at']}" in (await site.run("why", root)).out

        answer = await cast.bo.say(channel, MARKUP, root)
        traced = await site.settled(answer)
        decided = traced["question"]
        assert (decided["state"], decided["option"], decided["by"]) == (
            *("decided", MARKUP),
            cast.bo.id,
        )
        assert [job["caused_by"] for job in traced["jobs"]] == ["choice"]
        for reference in (root, waiting["post_id"]):
            assert (await site.settled(reference))["jobs"][0]["question"] == decided
        for reference in (root, waiting["post_id"], answer):
            shown = (await site.run("why", reference)).out
            assert f"was decided at {decided['closed_at']} by {decided['by_name']}" in shown
            assert "\x1b" not in shown
        page = await page_of(site, root)
    assert page.count(f"chose\n  “<bdi>{escape('<b>ship</b>')}") == 2
    assert "<b>ship" not in page


async def test_expiry_withdrawal_and_timers_are_told_and_are_no_backlog(cast, any_site):
    site, channel, agent = any_site, await cast.channel(), Asker()

    async def say(text, thread=""):
        return (await site.settled(await cast.ann.say(channel, f"{cast.at} {text}", thread)))["id"]

    async with site.serving(agent, http=True, mattermost=cast.table()):
        asked, later = await say("ask one"), await say("later the note")
        await site.report("send", "hi", "--to", channel, "--at", "2999-01-01T00:00Z")
        (status,) = (await site.report("status"))["accounts"]
        assert [status[name] for name in ("timers", "open_questions", "scheduled_sends")] == [1] * 3
        assert (status["waiting_turns"], status["waiting_deliveries"], status["lag_seconds"]) == (
            0,
            0,
            0,
        )
        assert (
            "for later: 1 timer, 1 open question, 1 scheduled send"
            in (await site.run("status")).out
        )
        assert [timer["note"] for timer in (await site.settled(later))["timers"]] == ["the note"]
        assert "the note" in (await site.run("why", later)).out.splitlines()[-1]

        await say("!stop", asked)
        assert "its question was withdrawn at" in (await site.run("why", asked)).out
        assert "was withdrawn at" in await page_of(site, asked)

        agent.question = {"expires_seconds": 0}
        for text, cause, words in [
            ("ask two", "expiry", "its question expired at"),
            ("soon ring", "timer", " of a timer: done"),
        ]:
            post = await say(text)
            await has_shown(cast.bot, channel, "choice done" if cause == "expiry" else "timer done")
            traced = await site.settled(post)
            assert [job["caused_by"] for job in traced["jobs"]] == ["message", cause]
            assert (traced["text"], traced["timers"]) == (text, [])
            assert words in (await site.run("why", post)).out
            assert f'<span class="tag">{cause}</span>' in await page_of(site, post)


async def test_a_failed_burst_is_retried_whole_by_any_of_its_messages(cast, any_site):
    site, agent, chat = any_site, Flaky(), await cast.ann.direct_chat_with(cast.bot)
    table = cast.table(gather_seconds=GATHER_SECONDS)
    async with site.serving(agent, http=True, mattermost=table):
        first, second, last = [await cast.ann.say(chat, text) for text in ("one", "two", "three")]
        (turn,) = (await site.settled(last))["jobs"]
        assert (await site.report("retry"))["failed"] == [turn]
        agent.is_mended = True
        assert (await site.report("retry", first, second))["retried"] == [turn["id"]]
        traces = [await site.settled(post) for post in (last, second, first)]
        assert [(t["text"], t["gathered_into"], t["jobs"]) for t in traces] == [
            (text, into, traces[0]["jobs"])
            for text, into in (("three", None), ("two", last), ("one", last))
        ]
        assert f"the turn of the later message {last}" in (await site.run("why", first)).out
        page = await page_of(site, last)
    assert (page.count("answered with the later message"), page.count("re: one")) == (2, 1)
    assert messages(await cast.bot.posts(chat)) == [commands.FAILED, "re: one\ntwo\nthree"]


@pytest.mark.parametrize("while_it_runs", [False, True])
async def test_retry_answers_the_rest_of_a_burst_but_not_what_was_deleted(
    cast, site, while_it_runs
):
    flaky, go_on, chat = Flaky(), asyncio.Event(), await cast.ann.direct_chat_with(cast.bot)
    began = asyncio.Event()

    async def agent(turn):
        began.set()
        await go_on.wait()
        return await flaky(turn)

    async with site.serving(agent, mattermost=cast.table(gather_seconds=GATHER_SECONDS)):
        kept, deleted = [await cast.ann.say(chat, text) for text in ("kept", "secret")]
        await eventually(began.is_set)
        if not while_it_runs:
            go_on.set()
            await site.settled(deleted)
        await cast.ann.call("DELETE", f"posts/{deleted}")

        async def is_known():
            return "its message was deleted" in (await site.run("why", deleted)).out

        await eventually(is_known, 30)
        go_on.set()
        await site.settled(deleted)
        flaky.is_mended = True
        result = await site.run("retry", deleted, "--json")
        assert (result.code, result.json["retried"], result.json["deleted"]) == (1, [], [deleted])
        assert "the message was deleted" in result.err
        await site.report("retry", "--all")
        assert (await site.settled(kept))["gathered_into"] is None
    assert messages(await cast.bot.posts(chat)) == [commands.FAILED, "re: kept"]


async def test_only_retry_runs_a_turn_after_a_choice_again(cast, any_site):
    site, agent, chat = any_site, Asker(), await cast.ann.direct_chat_with(cast.bot)
    agent.fails_to_act = True
    async with site.serving(agent, mattermost=cast.table(), limits={"agent_attempts": 3}):
        await site.settled(await cast.ann.say(chat, "ask deploy"))
        answer = await cast.ann.say(chat, "yes")
        await site.settled(answer)
        assert "may have acted already" in (await site.run("retry")).out
        await site.report("retry", answer)
        await site.settled(answer)
        assert agent.choices == ["yes"] * 2
        agent.fails_to_act = False
        await site.report("retry", answer)
        (turn,) = (await site.settled(answer))["jobs"]
    assert (turn["state"], turn["caused_by"], agent.choices) == ("done", "choice", ["yes"] * 3)
    assert (agent.turns[-1].choice.data, agent.turns[-1].state) == ("deploy", {"about": "deploy"})
    assert messages(await cast.bot.posts(chat))[1:] == [
        *[commands.OUTCOME_UNKNOWN] * 2,
        "choice done",
    ]


async def test_replay_leaves_choices_and_bursts_as_they_were(cast, site):
    channel, table = await cast.channel(), cast.table(gather_seconds=0.5, follow_threads=False)
    async with site.serving(Asker(), mattermost=table):
        root = await cast.ann.say(channel, f"{cast.at} ask deploy")
        await site.settled(root)
        refused, choice = [await who.say(channel, "yes", root) for who in (cast.bo, cast.ann)]
        await site.settled(choice)
    burst = [await cast.bo.say(channel, text) for text in (f"{cast.at} one", "two", "!help")]
    await asyncio.sleep(0.6)
    apart = await cast.bo.say(channel, "lunch?")
    async with site.serving(Asker()):  # which gets all four at the same moment
        reasons = [(await site.settled(p))["reason"] for p in (refused, choice, *burst[1:], apart)]
    assert reasons == ["may_not_decide", "choice", "gathered", "not_addressed", "not_addressed"]
    assert is_unchanged(await replayed(site, mattermost=table))
    assert verdicts(await replayed(site, mattermost=table | {"gather_seconds": 0})) == [
        (burst[1], "gathered", "not_addressed")
    ]
    without_ann = await replayed(site, mattermost=table | {"allow": [cast.bo.id]})
    assert (choice, "choice", "sender_not_allowed") in verdicts(without_ann)


async def test_replay_leaves_choices_by_mail_as_they_were(office, site):
    async with site.serving(Asker(), email=office.table()):
        question = await office.ask("ask deploy", cc=BO)
        await site.settled(ANN)
        for sender, reason in ((BO, "may_not_decide"), (ANN, "choice")):
            await office.ask("yes", sender=sender, answering=question)
            assert (await site.settled(sender))["reason"] == reason
        assert (await site.settled(question["Message-ID"]))["jobs"][0]["question"]["by"] == ANN
    assert is_unchanged(await replayed(site, email=office.table()))


async def test_reactions_are_told_and_forgotten_like_messages(cast, site):
    asker, channel = Asker(), await cast.channel()

    async def agent(turn):
        if turn.message.text == "look":
            yield React("👀")
        else:
            async for output in asker(turn):
                yield output

    async with site.serving(agent, mattermost=cast.table()):
        await site.settled(look := await cast.ann.say(channel, f"{cast.at} look"))
        shown = (await site.run("why", look)).out
        assert ("👀" in shown, "nothing to say" in shown) == (True, False), shown
        root = await cast.ann.say(channel, f"{cast.at} ask deploy")
        post = (await site.settled(root))["jobs"][0]["question"]["post_id"]
        reaction = {"user_id": cast.ann.id, "post_id": post, "emoji_name": "+1"}
        await cast.ann.call("POST", "reactions", reaction)
        await has_shown(cast.bot, channel, "choice done")
        traced = await site.settled(cast.ann.id)
        assert (traced["reason"], traced["question"]["option"]) == ("choice", "yes")
        assert await site.settled(traced["id"]) == traced
        assert (await site.settled(post))["jobs"][0]["question"] == traced["question"]
        await site.report("forget", "--person", cast.ann.id)
        assert not site.holds(cast.ann.id)
