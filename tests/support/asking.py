"""An agent that asks before it acts, and what tests need to see of its turns."""

import asyncio
import time

from tests.support.waiting import eventually
from threadwise import Question


class Asker:
    """Asks when told to deploy, waits for `go` when told to hold, and otherwise echoes."""

    def __init__(self, **question):
        self.question, self.turns, self.go = question, [], asyncio.Event()

    async def agent(self, turn):
        self.turns.append(turn)
        if turn.choice:
            return f"chosen: {turn.choice.option}"
        if turn.message.text == "deploy":
            return Question("Deploy?", **self.question)
        if turn.message.text == "hold":
            await self.go.wait()
        return f"re: {turn.message.text}"

    @property
    def choices(self):
        return [(turn.choice.option, turn.choice.by) for turn in self.turns if turn.choice]

    async def turn(self, text):
        """The first one with that text."""
        return await eventually(
            lambda: next((turn for turn in self.turns if turn.message.text == text), None)
        )

    async def expiry(self, shown_at):
        """Returns once a question that could be seen at that time has expired."""
        await asyncio.sleep(shown_at + self.question["expires_seconds"] + 0.05 - time.time())


def said(turn):
    return [entry.text for entry in turn.history if entry.role == "user"]
