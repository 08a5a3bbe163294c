"""An agent whose every answer has a word of its own, by which it can be traced."""

import re

from tests.simulation.agent import Run, some_files
from threadwise import HandOver, Later, Notice, Question

LAST_WORD = "goodbye"
"""It gets no answer. Its turn shows what a session has kept."""
HOPELESS = "hopeless"
"""Every attempt at a message with this word fails."""
PONDERING_SECONDS = 40


async def answer(machine, turn):
    world = machine.world
    run = Run(turn, machine, world.clock.now(), posts=[])
    run.rewrites_hand_over = _rewrites_a_hand_over(turn, world.runs)
    world.runs.append(run)
    try:
        if turn.message.text != LAST_WORD:
            async for output in _speak(run, f"answer{len(world.runs)}"):
                yield output
    finally:
        run.ended_at = world.clock.now()


def _rewrites_a_hand_over(turn, runs):
    old = [line.text for line in turn.context if line.text.startswith("Your draft")]
    words = set(re.findall(r"answer\d+", " ".join(old)))
    earlier = [run for run in runs if words.intersection(run.words)]
    return any(run.hands_over or run.rewrites_hand_over for run in earlier)


async def _speak(run, word):
    machine, turn = run.machine, run.turn
    world, random = machine.world, machine.world.random
    if random.random() < 0.1:
        yield Notice("I am looking it up")
    await machine.pause(2)
    if random.random() < (0.1 if turn.trigger == "message" else 0.3):
        await machine.sleep(PONDERING_SECONDS)
    run.words.append(word)
    yield word
    if HOPELESS in turn.message.text or random.random() < 0.05:
        raise RuntimeError("the agent fails at times")
    for file in some_files(random, word):
        run.files.append(file)
        yield file
    if world.happens(0.4 if turn.account == world.desk.name else 0.15):
        yield Later(random.choice([0, 10, 30]), "a reminder")
    if world.happens(0.08):
        run.hands_over = True
        yield HandOver("it is beyond me")
    elif world.happens(0.15):
        yield Question("Sure?", expires_seconds=30, data=word)
