"""An agent that answers differently on every run, and keeps a record of each."""

from math import inf

from attrs import define, evolve, field

from threadwise import File, Notice, Turn
from threadwise.testing.posts import Post

REPORT = File("report.txt", b"the same every time", "text/plain")
PONDERING_SECONDS = 25
"""Long enough to tell a run that was stopped from one that ended by itself."""


@define(eq=False)
class Run:
    turn: Turn
    machine: object
    posts: list[Post]
    """What the platform held when it began."""
    words: list[str] = field(factory=list)
    notices: list[str] = field(factory=list)
    files: list[File] = field(factory=list)
    is_complete: bool = False
    ended_at: float = inf


def words(name, count):
    """All equally long, so that there is only one good way to cut them into messages."""
    return [f"{name}.{n}".ljust(15, "x") for n in range(count)]


def some_files(random, name):
    own = File(f"{name}.png", name.encode(), "image/png")
    return random.choice([[], [], [], [], [own], [REPORT], [own, REPORT]])


async def answer(machine, turn):
    world = machine.world
    posts = world.account(turn.account)._server.posts.values()
    run = Run(turn, machine, [evolve(post) for post in posts])
    world.runs.append(run)
    try:
        async for output in _speak(run, f"{turn.message.text.split()[0]}.{len(world.runs)}"):
            yield output
    finally:
        run.ended_at = world.clock.now()


async def _speak(run, name):
    machine, random = run.machine, run.machine.world.random
    if random.random() < 0.2:
        run.notices.append(f"{name} is being looked up")
        yield Notice(run.notices[-1])
    for word in words(name, random.choice([0, 1, 1, 1, 3, 3, 6, 10, 10])):
        await machine.pause(random.choice([0.8, 0.8, 0.8, 4]))
        if random.random() < 0.02:
            raise RuntimeError("the agent fails at times")
        run.words.append(word)
        yield f" {word}" if run.words[1:] else word
    if random.random() < 0.15:
        await machine.sleep(PONDERING_SECONDS)
    for file in some_files(random, name):
        run.files.append(file)
        yield file
    run.is_complete = True
