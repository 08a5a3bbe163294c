"""The demo's agent. It has no model: it shows what the gateway tells it."""

from collections.abc import AsyncIterator

from threadwise.domain.conversation.turn import File, Turn
from threadwise.domain.conversation.wishes import Question
from threadwise.ports.agent import Output


async def remember(turn: Turn) -> AsyncIterator[Output]:
    if choice := turn.choice:
        yield (
            f"Deploying {choice.data['version']}, as {choice.by_name} has approved."
            if choice.option == "yes"
            else "Then I will not deploy."
        )
        return
    if turn.message.text.startswith("Deploy "):
        version = turn.message.text.split()[1]
        yield Question(
            f"Deploy {version} to production?",
            who=["@bo:localhost"] if turn.platform == "matrix" else [],
            data={"version": version},
        )
        return
    earlier = [f"“{entry.text.rstrip('.')}”" for entry in turn.history if entry.role == "user"]
    yield f"{turn.message.sender_name}, I remember {' and '.join(earlier) or 'nothing yet'}."
    if "three files" in turn.message.text:
        for name in ("plan.txt", "costs.txt", "risks.txt"):
            yield File(name, f"This is {name}.".encode(), "text/plain")
    for line in turn.context:
        yield f" I also know that {line.sender_name} said “{line.text.rstrip('.')}”."
    yield f"\n\nsession `{turn.session}`"
