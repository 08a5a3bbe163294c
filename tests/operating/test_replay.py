from tests.email.office import ANN, BO


async def replayed(site, **tables):
    """The one account's report under other settings, which lie in a file beside the real ones."""
    running, other = site.config.read_text(), site.directory / "other.toml"
    site.configure(**tables)
    site.config.rename(other)
    site.config.write_text(running)
    (account,) = (await site.report("replay", "--config", other))["accounts"]
    return account


def verdicts(account):
    return [(c["id"], c["was"]["reason"], c["would_be"]["reason"]) for c in account["changed"]]


def is_unchanged(account):
    return not (account["changed"] or account["merges"] or account["splits"])


async def test_chat_under_the_same_and_other_settings(cast, any_site):
    site, channel, table = any_site, await cast.channel(), cast.table()
    async with site.serving(mattermost=table):

        async def say(person, text, thread=""):
            return (await site.settled(await person.say(channel, text, thread)))["id"]

        first = await say(cast.ann, f"{cast.at} one")
        follow_up = await say(cast.bo, "and then?", first)
        second = await say(cast.ann, f"{cast.at} two")
        stranger = await say(cast.cy, f"{cast.at} me too")
        aside = await say(cast.bo, "lunch?")

        same = await replayed(site, mattermost=table)
        assert (same["compared"], is_unchanged(same)) == (5, True)
        assert "nothing would change" in (await site.run("replay")).out

        wider = table | {"allow": [*table["allow"], cast.cy.username], "require_mention": False}
        assert verdicts(await replayed(site, mattermost=wider)) == [
            (stranger, "sender_not_allowed", "mention"),
            (aside, "not_addressed", "free_response"),
        ]
        shown = (await site.run("replay", "--config", site.directory / "other.toml")).out
        assert f"{cast.cy.username}, 1 message: ignore (sender_not_allowed) -> answer" in shown

        # Without Ann the bot is never drawn into the thread in which Bo follows up.
        narrower = await replayed(site, mattermost=table | {"allow": [cast.bo.id]})
        assert (follow_up, "followed_thread", "not_addressed") in verdicts(narrower)

        (merge,) = (await replayed(site, mattermost=table | {"auto_thread": False}))["merges"]
        assert merge["sessions"] == [f"mattermost/thread/{channel}/{r}" for r in (first, second)]
    assert len(await cast.bot.posts(channel)) == 3


async def test_mail_sessions_would_merge(office, site):
    async with site.serving(email=office.table()):
        answer = await office.ask("one", subject="Plan")
        await office.ask("two", subject="Re: Plan", answering=answer)
        await office.ask("three", subject="Budget")
        await office.deliver(office.write(sender=BO, authentication_results=None))
        await site.settled(BO)
    assert is_unchanged(await replayed(site, email=office.table()))
    (merge,) = (await replayed(site, email=office.table(session_keying="sender")))["merges"]
    assert (len(merge["sessions"]), merge["into"]) == (2, f"email/sender/{ANN}")
    trusting = await replayed(site, email=office.table(sender_authentication="off"))
    assert [change[1:] for change in verdicts(trusting)] == [("not_authenticated", "direct")]


async def test_a_mail_session_would_split(office, site):
    async with site.serving(email=office.table(session_keying="sender")):
        answer = await office.ask("one", subject="Plan")
        await office.ask("two", subject="Budget")
        await office.ask("three", subject="Re: Plan", answering=answer)
    (split,) = (await replayed(site, email=office.table()))["splits"]
    assert (split["session"], len(split["into"])) == (f"email/sender/{ANN}", 2)
    shown = (await site.run("replay", "--config", site.directory / "other.toml")).out
    assert f"email/sender/{ANN} would split into 2 sessions" in shown


async def test_settings_from_elsewhere_need_to_be_told_where_the_traffic_is(cast, site):
    channel = await cast.channel()
    async with site.serving(mattermost=cast.table()):
        await site.settled(await cast.ann.say(channel, "hello"))
    (other := site.directory / "drafts/other.toml").parent.mkdir()
    other.write_text(site.config.read_text())
    code, _, err = await site.run("replay", "--config", other)
    assert code == 1
    assert "--from" in err
    report = await site.report("replay", "--config", other, "--from", site.config)
    assert report["accounts"][0]["compared"] == 1
    other.write_text(site.config.read_text() + '\nname = "renamed"')
    result = await site.run("replay", "--config", other, "--from", site.config)
    assert "the traffic of account mattermost is left out" in result.err
