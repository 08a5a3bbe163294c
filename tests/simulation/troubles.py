"""What is away, hangs or comes at a bad time. Each brings the messages that make it matter."""

import asyncio

from tests.simulation.agent import BRIEF, CAREFUL, DEADLY, SLOW
from tests.simulation.deciders import reply
from tests.simulation.people import burst, mention, second_thoughts
from threadwise import File
from threadwise.domain.conversation.commands import HOW_TO_CHOOSE

NEWCOMER = "gil"


async def agent_away(world):
    world.agent_away.add(world.clock.now(), world.random.uniform(3, 70))
    for account in world.accounts:
        mention(world, account, "ann")


async def files_away(world):
    account = world.random.choice(world.chats)
    world.files_away[account.name].add(world.clock.now(), world.random.uniform(3, 70))
    mention(world, account, "ann", files=[File("awaited.png", b"awaited", "image/png")])


async def login_refused(world):
    """The gateways start again, and find that one account does not let them in yet."""
    account = world.some_account()
    world.login_refused[account.name].add(world.clock.now(), world.random.uniform(10, 90))
    for machine in world.machines:
        machine.stop()
    await asyncio.sleep(15)
    for account in world.accounts:
        mention(world, account, BRIEF)


async def server_hangs(world):
    """Often with more turns than the account has workers."""
    hanging = world.some_account()
    world.hangs[hanging.name].add(world.clock.now(), world.random.uniform(45, 90))
    for _ in range(world.random.choice([4, 12])):
        mention(world, hanging, BRIEF)
    await asyncio.sleep(20)
    for account in world.accounts:
        mention(world, account, BRIEF)


async def store_away(world):
    mention(world, world.some_account(), SLOW)
    await asyncio.sleep(world.random.uniform(1, 8))
    world.store_away.add(world.clock.now(), world.random.uniform(5, 60))


async def deadly_message(world):
    for sender in (SLOW, DEADLY, SLOW):
        mention(world, world.some_account(), sender)


async def flood(world):
    """Sometimes of more than the store offers at once."""
    account = world.some_account()
    for _ in range(world.random.choice([12, 12, 12, 12, 50])):
        mention(world, account, BRIEF)
    await asyncio.sleep(2)
    mention(world, account, NEWCOMER)


async def takeover(world):
    """A gateway stalls in the middle of its answers, for longer than its leases."""
    for account in world.accounts:
        mention(world, account, SLOW)
    await asyncio.sleep(world.random.uniform(1, 3))
    machine = world.runs[-1].machine if world.runs else world.machines[0]
    machine.stall(world.random.uniform(12, 30))


async def crashes_at_the_news(world):
    for _ in range(2):
        for account in world.accounts:
            mention(world, account, BRIEF)
        await asyncio.sleep(world.random.uniform(0.3, 1))
        world.random.choice(world.machines).crash()
        await asyncio.sleep(25)


async def questions_asked(world):
    """Two in one thread, and others elsewhere."""
    posts = [mention(world, account, CAREFUL) for account in world.accounts]
    mention(world, world.accounts[0], CAREFUL, thread=posts[0])
    mention(world, world.random.choice(world.chats), CAREFUL, direct=True)


async def cut_off_after_a_choice(world):
    await questions_asked(world)
    for _ in range(120):
        await asyncio.sleep(0.5)
        for run in world.runs:
            if run.turn.choice and run.ended_at > world.clock.now():
                return world.random.choice([run.machine.crash, run.machine.stop])()
    return None


async def answered_while_down(world):
    """The gateways come back only after the question's time is up."""
    account = world.some_account()
    root = mention(world, account, CAREFUL)
    for _ in range(60):
        await asyncio.sleep(0.5)
        for post in account.sent:
            if post.thread == root.id and HOW_TO_CHOOSE in post.text:
                world.power_cuts.add(world.clock.now(), 35)
                for machine in world.machines:
                    machine.crash()
                for sender in (CAREFUL, "bo"):
                    reply(world, account, sender, post, "yes")
                return


TROUBLES = [
    agent_away,
    files_away,
    login_refused,
    server_hangs,
    store_away,
    deadly_message,
    flood,
    takeover,
    crashes_at_the_news,
    second_thoughts,
    burst,
    questions_asked,
    cut_off_after_a_choice,
    answered_while_down,
]


async def make_trouble(world):
    async def in_a_while(trouble):
        await asyncio.sleep(world.random.uniform(0, 30))
        await trouble(world)

    await asyncio.gather(*map(in_a_while, world.setting.troubles))
