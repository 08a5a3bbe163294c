"""Customers who write and command, staff who take over, and a program that sends."""

import asyncio

from attrs import define, field

from tests.simulation.agent import some_files
from tests.simulation.program import Send, send_once
from tests.simulation.review.agent import HOPELESS
from threadwise.testing import MemoryAccount
from threadwise.testing.posts import Post

CUSTOMERS, STAFF = ("ann", "al"), "sue"
ACTS = 14


@define(eq=False)
class Conversation:
    """One customer's thread, and so one session."""

    account: MemoryAccount
    customer: str
    posts: list[Post] = field(factory=list)
    """What people wrote in it."""

    def has(self, *texts):
        return any(post.text in texts for post in self.posts)


def write(world, conversation, text, sender=None, **options):
    where = {"thread": conversation.posts[0]} if conversation.posts else {"subject": text}
    sender, account = sender or conversation.customer, conversation.account
    conversation.posts.append(account.say(sender, text, mention=True, **where | options))
    world.has_written(account)


async def talk(world):
    random = world.random
    for account in (world.mailbox, world.mailbox, world.desk):
        world.conversations.append(Conversation(account, random.choice(CUSTOMERS)))
        _ask(world, world.conversations[-1])
    acts = {_ask: 12, _agree: 2, _command: 1, _pause: 1, resume: 2}
    for _ in range(ACTS):
        await asyncio.sleep(random.expovariate(0.25))
        (act,) = random.choices(list(acts), list(acts.values()))
        act(world, random.choice(world.conversations))


def _ask(world, conversation):
    random = world.random
    text = f"said{next(world.numbers)}" + f" {HOPELESS}" * (random.random() < 0.06)
    write(world, conversation, text, cc=random.choice([[], [], ["cy"], ["di"], ["cy", "di"]]))


def _agree(world, conversation):
    write(world, conversation, "yes")


def _command(world, conversation):
    """By mail, a customer may neither pause nor resume."""
    refused = ["!pause", "!resume"] if conversation.account is world.mailbox else []
    write(world, conversation, world.random.choice(["!stop", "!reset", "!help", *refused]))


def _pause(world, conversation):
    """Not before the bot knows the conversation."""
    if not any(run.turn.message.id == conversation.posts[0].id for run in world.runs):
        return
    if conversation.account is world.mailbox and world.random.random() < 0.6:
        text = f"said{next(world.numbers)}"
        write(world, conversation, text, STAFF, to=[conversation.customer], cc=["bot"])
    else:
        write(world, conversation, "!pause", STAFF)


async def take_over(world):
    """While the agent is at work, for a moment or for long."""
    random = world.random
    for _ in range(60):
        await asyncio.sleep(1)
        for run in world.runs[-3:]:
            is_rare = run.turn.trigger != "message" and run.turn.account == world.desk.name
            chance = 1 if is_rare else 0.03
            if run.ended_at > world.clock.now() and random.random() < chance:
                (conversation,) = (c for c in world.conversations if _is_of(c, run))
                _pause(world, conversation)
                await asyncio.sleep(random.choice([0, 0, 1, 60]))
                return resume(world, conversation)
    return None


def _is_of(conversation, run):
    return run.turn.session.endswith(f"/{conversation.posts[0].id}")


def resume(world, conversation):
    write(world, conversation, "!resume", STAFF)


async def send_things(world):
    random = world.random
    for name in ("send1", "send2"):
        await asyncio.sleep(random.expovariate(0.05))
        sessions = [run.turn.session for run in world.runs if run.turn.account == "email"]
        target = {"session": random.choice(sessions)} if sessions else {"to": "ann@example.org"}
        await send_once(world, Send("email", name, tuple(some_files(random, name)), target), name)
