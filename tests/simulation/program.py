"""A program that calls `Gateway.send`, and asks again under the same key until it has an answer."""

import asyncio

from attrs import frozen

from tests.simulation.agent import some_files, words
from tests.simulation.people import post_of
from threadwise import File, UnknownTarget
from threadwise.ports import TransportError

SENDS = 5


@frozen
class Send:
    account: str
    text: str
    files: tuple[File, ...]
    target: dict[str, str]


async def send_things(world):
    random, account, target, calls = world.random, None, None, []
    for number in range(SENDS):
        await asyncio.sleep(random.expovariate(0.15))
        if not target or random.random() < 0.6:  # else the same again, so that mails fold
            account = world.some_account()
            target = _some_target(world, account)
        name = f"send{number}"
        text = " ".join(words(name, random.choice([1, 1, 6])))
        send = Send(account.name, text, tuple(some_files(random, name)), target)
        calls.append(asyncio.create_task(send_once(world, send, key=name)))
    await asyncio.gather(*calls)


def _some_target(world, account):
    random, dialect = world.random, account._server.dialect
    turns = [run.turn for run in world.runs if run.turn.account == account.name]
    if turns and random.random() < 0.7:
        turn = random.choice(turns)
        post = post_of(account, turn)
        if post.deleted or post.reacts_to or random.random() < 0.4:
            return {"session": turn.session}
        world.targeted.add(post.id)
        room = {"to": post.channel} if account.platform == "matrix" else {}
        return room | {random.choice(["thread", "reply_to"]): post.id}
    if account.platform == "email":
        return {"to": dialect.user(random.choice(["ann", "bo"])), "subject": "Alert"}
    return {
        "to": random.choice([dialect.channel("general"), *sorted(account._server.direct_chats)])
    }


async def send_once(world, send, key):
    job_id = await _call(world, send, key)
    assert job_id, f"the target {send.target} was not found"
    world.sends[job_id] = send
    if world.random.random() < 0.3:
        again = Send(send.account, "other text under the same key", (), send.target)
        assert await _call(world, again, key) == job_id, "one key gave two ids"
    if world.random.random() < 0.5:
        astray = Send(send.account, "to nobody", (), {"session": "nowhere"})
        assert not await _call(world, astray, f"{key} astray"), "an unknown target was accepted"


async def _call(world, send, key):
    """The id, or None for an unknown target."""
    while True:
        machine = world.random.choice(world.machines)
        if not machine.serving.done():
            call = asyncio.create_task(
                machine.gateway.send(
                    send.text, files=send.files, account=send.account, key=key, **send.target
                )
            )
            await asyncio.wait([call, machine.serving], return_when=asyncio.FIRST_COMPLETED)
            if not (call.cancel() or call.cancelled()):
                try:
                    return call.result()
                except UnknownTarget:
                    return None
                except TransportError:
                    pass
        await asyncio.sleep(1)
