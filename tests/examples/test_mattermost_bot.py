from tests.examples.running import example
from tests.mattermost import conftest as fixtures

cast = fixtures.cast


def bot(cast, allow, **options):
    settings = {"MATTERMOST_URL": cast.url, "MATTERMOST_TOKEN": cast.bot.token, "ALLOW": allow}
    return example("mattermost_bot.py", **settings, **options)


async def test_it_keeps_threads_together_and_apart(cast):
    channel = await cast.channel()
    async with bot(cast, f"{cast.ann.username} {cast.bo.id}"):
        apples = await cast.ann.say(channel, f"{cast.at} apples")
        await cast.bot.has_posted(channel, 1)
        pears = await cast.ann.say(channel, f"{cast.at} pears")
        await cast.bot.has_posted(channel, 2)
        await cast.ann.say(channel, "not for the bot")
        await cast.cy.say(channel, f"{cast.at} not allowed", apples)
        await cast.bo.say(channel, "red", apples)
        await cast.bo.say(channel, "!reset", apples)
        await cast.bo.say(channel, "green", apples)
        posts = await cast.bot.has_posted(channel, 5)
    assert [(post["root_id"], post["message"]) for post in posts] == [
        (apples, "Message 1: apples"),
        (pears, "Message 1: pears"),
        (apples, "Message 2: red"),
        (apples, "I count from the start again."),
        (apples, "Message 1: green"),
    ]


async def test_it_does_not_start_with_an_unknown_username(cast, capfd):
    async with bot(cast, "no-such-person", ready=False) as child:
        assert await child.wait() == 1
    assert "no such users: no-such-person" in capfd.readouterr().err
