import pytest

from tests.email.office import ANN, BO
from threadwise import File


def ids(report):
    return [message["id"] for message in report["messages"]]


async def test_an_answer_is_traced_from_whatever_names_it(cast, any_site):
    site, channel = any_site, await cast.channel()
    async with site.serving(mattermost=cast.table()):
        post = await cast.ann.say(channel, f"{cast.at} hello")
        message = await site.settled(post)
        (answer,), (turn,) = await cast.bot.posts(channel), message["jobs"]
        await site.settled(answer["id"])
        for reference in (
            f"{cast.url}/team/pl/{post}",
            cast.ann.id,
            f"@{cast.ann.username}",
            message["session"],
            turn["id"],
            answer["id"],
        ):
            assert await site.report("why", reference) == {"messages": [message], "sends": []}
        shown = (await site.run("why", post)).out
    assert (message["verdict"], message["reason"], message["text"]) == (
        "answer",
        "mention",
        "hello",
    )
    assert message["session"] == f"mattermost/thread/{channel}/{post}"
    assert [(sent["id"], sent["state"], sent["where"]) for sent in turn["sent"]] == [
        (answer["id"], "delivered", {"channel_id": channel, "root_id": post})
    ]
    assert "yes  Does it mention the bot?\n  verdict: answer (mention)" in shown
    assert f"delivered as {answer['id']}" in shown


async def test_silence_is_explained_and_its_words_are_nowhere(cast, office, any_site):
    site, channel = any_site, await cast.channel()
    table = cast.table(allow=[cast.ann.username])
    async with site.serving(mattermost=table, email=office.table()):
        attachment = File("zebra.txt", b"zebra crossing", "text/plain")
        await office.deliver(
            office.write("zebra", subject="zebra", sender="eve@example.net", files=[attachment])
        )
        stranger = await cast.cy.say(channel, f"{cast.at} zebra", files=[attachment])
        aside = await cast.ann.say(channel, "zebra")
        answered = await cast.ann.say(channel, f"{cast.at} giraffe")
        found = [await site.settled(r) for r in ("eve@example.net", stranger, aside, answered)]
        shown = (await site.run("why", stranger)).out
    assert [(m["reason"], m["setting"], m["text"]) for m in found] == [
        ("sender_not_allowed", "allow", None),
        ("sender_not_allowed", "allow", None),
        ("not_addressed", "require_mention", None),
        ("mention", None, "giraffe"),
    ]
    assert f'decided by: allow, now ["{cast.ann.username}"]' in shown
    assert site.holds("giraffe")
    assert not site.holds("zebra")


async def test_a_mail_is_found_as_a_client_shows_it(office, site):
    async with site.serving(email=office.table()):
        answer = await office.ask("first", message_id="<one@example.org>", cc=BO)
        await office.ask("second", message_id="<two@example.org>")
        (turn,) = (await site.settled("<one@example.org>"))["jobs"]
        for reference in ("one@example.org", "Message-ID: <one@example.org>", answer["Message-ID"]):
            assert ids(await site.report("why", reference)) == ["<one@example.org>"]
        assert len(ids(await site.report("why", "Ann <ANN@example.org>"))) == 2
        assert ids(await site.report("why", ANN, "--last", 1)) == ["<two@example.org>"]
    where = turn["sent"][0]["where"]
    assert (where["to"], where["cc"], where["subject"]) == ([ANN], [BO], "Re: Plan")


async def test_a_message_can_put_no_escape_or_line_on_the_terminal(cast, site):
    async with site.serving(mattermost=cast.table()):
        chat = await cast.ann.direct_chat_with(cast.bot)
        post = await cast.ann.say(chat, "a\x1b[2Jb\nverdict: forged\u202e")
        await site.settled(post)
        shown = (await site.run("why", post)).out
    assert "forged" in shown
    assert all(line.isprintable() for line in shown.split("\n"))
    assert [line for line in shown.split("\n") if line.strip().startswith("verdict")] == [
        "  verdict: answer (direct)"
    ]


async def test_a_reaction_on_mattermost_is_found_as_the_hint_says(cast, site):
    async with site.serving(mattermost=cast.table()):
        channel = await cast.channel()
        root = await cast.ann.say(channel, f"{cast.at} hello")
        await site.settled(root)
        await cast.bo.react(root, "eyes")
        await cast.bo.react((await cast.bot.posts(channel))[0]["id"], "+1")
        assert (await site.settled("bo"))["reason"] == "reaction"
        assert len((await site.report("why", "bo"))["messages"]) == 1
    hint = (await site.run("why", "+1")).err
    assert "ask for the person who reacted" in hint
    assert "a reaction to a post that is not the bot's" in hint


async def test_what_is_not_on_record_exits_1_and_says_where_to_look(cast, any_site):
    async with any_site.serving(mattermost=cast.table()):
        await any_site.settled(await cast.ann.say(await cast.channel(), "hello"))
    for reference in ("nobody", "%", "_", "' OR 1=1 --", "?", "<", "\udcff", "🦓" * 2_000):
        code, out, err = await any_site.run("why", reference)
        assert (code, out) == (1, "")
        assert "there is no record" in err
        assert "account mattermost is stopped" in err
    assert (await any_site.run("why", "nobody", "--json")).json == {"messages": [], "sends": []}


@pytest.mark.parametrize(
    "arguments", [[], [""], ["x" * 2_001], ["ann", "--last", "0"], ["ann", "--last", "x"]]
)
async def test_wrong_arguments_exit_2(site, arguments):
    code, _, err = await site.run("why", *arguments)
    assert code == 2
    assert "usage: threadwise why" in err


async def test_a_silent_agent_is_named_and_a_channel_shows_its_latest(cast, any_site):
    async def silent(turn):
        return None

    channel = await cast.ann.direct_chat_with(cast.bot)
    async with any_site.serving(silent, mattermost=cast.table()):
        post = await cast.ann.say(channel, "hello")
        await any_site.settled(post)
    assert "the agent had nothing to say" in (await any_site.run("why", channel)).out
