"""What people do about a question: answer it, early or late, whether they may or not, or withdraw it."""

import asyncio

from tests.simulation.people import record, short_name

MEANINGS = {
    "yes": "yes",
    "YES!": "yes",
    "1": "yes",
    "👍🏽": "yes",
    "No.": "no",
    "2": "no",
    "❌": "no",
}
_EMOJI = ["👍🏽", "❌", "🎉"]


async def respond(world, account, question, run):
    """`run` is the one that asked."""
    random, asker = world.random, short_name(run.turn.message.sender)
    entitled = [short_name(each) for each in run.question.who] or [asker]
    people = [asker] if "direct" in question.channel else [*entitled * 4, asker, "ann", "eve"]
    for _ in range(random.choice([0, 1, 1, 2, 3])):
        await asyncio.sleep(random.choice([0, 0, 2, 5, run.question.expires_seconds * 1.2]))
        sender = random.choice(people)
        if account.platform != "email" and random.random() < 0.3:
            record(world, account, account.react(sender, question, random.choice(_EMOJI)))
        else:
            reply(world, account, sender, question, random.choice([*MEANINGS, "!stop", "!reset"]))


def reply(world, account, sender, question, text):
    is_flat = "direct" in question.channel and not question.thread
    how = world.random.choice(["thread", "reply_to", *["direct"] * 2 * is_flat])
    where = {"direct": True} if how == "direct" else {how: question}
    record(world, account, account.say(sender, text, **where))
