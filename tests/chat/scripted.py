"""The agent that the tests talk to. It does what the message's first word says."""

import asyncio
import time
from pathlib import Path

from threadwise import AgentAway, File, HandOver, Later, Notice, Question, React


async def go_ahead(name):
    while not Path(name).exists():
        await asyncio.sleep(0.02)


async def agent(turn):  # noqa: C901
    if turn.choice:
        yield f"{turn.choice.data}: {turn.choice.option}"
        return
    match turn.message.text.split():
        case ["count"]:
            yield f"turn {len(turn.history) // 2 + 1}"
        case ["nothing"]:
            print("debugging")
        case ["busy"]:
            yield React("👀")
            yield Notice("Searching")
            yield "one "
            yield "two"
        case ["stream"]:
            yield "```py\nfirst"
            await go_ahead("go")
            yield " second\n```"
        case ["flaky"]:
            yield f"attempt {turn.attempt}"
            if turn.attempt == 1:
                await asyncio.sleep(1.2)  # long enough to be streamed
                raise ValueError("not yet")
        case ["fail"]:
            raise ValueError("out of cheese")
        case ["away"]:
            raise AgentAway("nobody listens")
        case ["ask", what]:
            yield Question(f"Do {what}?", who=["bo"], data=what)
        case ["later", seconds]:
            yield Later(float(seconds), "ring")
        case ["refund"]:
            yield "A colleague will see to it."
            yield HandOver("wants a refund")
        case ["context"]:
            yield repr([line.text for line in turn.context])
        case ["files"]:
            for number, name in enumerate(["../a.txt", "a.txt", "..", "x" * 100]):
                yield File(name, str(number).encode())
        case ["escapes"]:
            yield Notice("\x1b[2J")
            yield "a\x1b]0;title\x07\rb\x9b\r\n\tc"
        case ["hang"]:
            yield Notice("working")
            await asyncio.Future()
        case ["block"]:
            print("blocking", flush=True)
            time.sleep(600)
        case _:
            files = [(file.name, file.media_type, file.data) for file in turn.message.files]
            yield f"{turn.message.text!r} {files or ''}"
