"""An agent that answers differently on every run, and keeps a record of each."""

from math import inf

from attrs import define, evolve, field

from threadwise import AgentAway, File, Later, Notice, Question, State, Turn
from threadwise.testing.posts import Post

REPORT = File("report.txt", b"the same every time", "text/plain")
PONDERING_SECONDS = 25
"""Long enough to tell a run that was stopped from one that ended by itself."""
BRIEF, SLOW, DEADLY = "flo", "sid", "pam"
"""People whose messages take a moment, take long, and kill the process."""
CAREFUL = "cal"
"""Whose messages always get a state, a timer and a question."""


@define(eq=False)
class Run:
    turn: Turn
    machine: object
    began_at: float
    posts: list[Post]
    """What the platform held when it began."""
    words: list[str] = field(factory=list)
    notices: list[str] = field(factory=list)
    files: list[File] = field(factory=list)
    state: State | None = None
    timers: list[Later] = field(factory=list)
    question: Question | None = None
    hands_over: bool = False
    rewrites_hand_over: bool = False
    is_complete: bool = False
    has_failed: bool = False
    ended_at: float = inf


@define(eq=False)
class Refusal:
    """A call that found the agent away."""

    turn: Turn
    machine: object
    began_at: float
    ended_at: float
    retry_after_seconds: float | None
    was_reached: bool


def words(name, count):
    """All equally long, so that there is only one good way to cut them into messages."""
    return [f"{name}.{n}".ljust(15, "x") for n in range(count)]


def some_files(random, name):
    own = File(f"{name}.png", name.encode(), "image/png")
    return random.choice([[], [], [], [], [own], [REPORT], [own, REPORT]])


async def answer(machine, turn):
    world = machine.world
    if world.agent_away.left(world.clock.now()):
        await _turn_away(machine, turn)
    posts = world.account(turn.account)._server.posts.values()
    run = Run(turn, machine, world.clock.now(), [evolve(post) for post in posts])
    world.runs.append(run)
    word = turn.message.text.split()[0] if turn.trigger == "message" else turn.trigger
    name = f"{word if word.isalnum() else 'word'}.{len(world.runs)}"
    try:
        async for output in _speak(run, name):
            yield output
        run.is_complete = True
        if run.question:
            yield run.question  # which ends the run
    finally:
        run.ended_at = world.clock.now()


async def _turn_away(machine, turn):
    world, random, began = machine.world, machine.world.random, machine.world.clock.now()
    await machine.pause(random.choice([0.1, 0.1, 2]))
    seconds = (
        random.uniform(0, 25) if world.setting.names_retry_after and random.random() < 0.7 else None
    )
    was_reached = random.random() < 0.5
    world.refusals.append(Refusal(turn, machine, began, world.clock.now(), seconds, was_reached))
    raise AgentAway("it is being deployed", seconds, was_reached=was_reached)


async def _speak(run, name):
    machine, random = run.machine, run.machine.world.random
    is_brief = name.startswith(BRIEF)
    if name.startswith(DEADLY):
        await machine.pause(2)
        machine.crash(killer=run)
        machine.require_alive()
    if not is_brief and random.random() < 0.2:
        run.notices.append(f"{name} is being looked up")
        yield Notice(run.notices[-1])
    count = 1 if name.startswith((BRIEF, CAREFUL)) else random.choice([0, 1, 1, 1, 3, 3, 6, 10, 10])
    if count and not is_brief:
        for wish in _wishes(run, name):  # early, so that a run that fails has made them
            yield wish
    for word in words(name, count):
        await machine.pause(random.choice([0.8, 0.8, 0.8, 4]))
        if random.random() < 0.02:
            run.has_failed = True
            raise RuntimeError("the agent fails at times")
        run.words.append(word)
        yield f" {word}" if run.words[1:] else word
    if name.startswith(SLOW) or (not is_brief and random.random() < 0.12):
        await machine.sleep(PONDERING_SECONDS)
    for file in [] if is_brief else some_files(random, name):
        run.files.append(file)
        yield file


def _wishes(run, name):
    world = run.machine.world
    random, chance = world.random, 1 if name.startswith(CAREFUL) else 0.06
    if random.random() < chance * 6:
        run.state = State(random.choice([{"by": name}] * 5 + [None]))
        yield run.state
    if random.random() < chance:
        run.timers.append(Later(random.choice([0, 10, 30]), f"note of {name}"))
        yield run.timers[-1]
    if random.random() < chance:
        user = world.account(run.turn.account)._server.dialect.user
        who = random.choice([[], [], ["bo"], ["ann", "bo", "eve"]])
        seconds = random.choice([10, 30, 30])
        run.question = Question("Sure?", who=map(user, who), expires_seconds=seconds, data=name)
