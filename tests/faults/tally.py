"""What people asked, against what they can see in the end."""

import asyncio
import random
import re
from collections import Counter
from uuid import uuid4

from attrs import Factory, define, frozen

from threadwise.domain.conversation.commands import DELAYED, FAILED

MESSAGE_LENGTH = 200

_PART = re.compile(r"answer (\S+) (\d+) (\d+) (\w+) (\d+) x{90}")
_APOLOGY = ()


async def agent(turn):
    """Each part of an answer fills one chat message, and each run words it differently."""
    lane, number, parts, pause = turn["message"]["text"].split()
    heard = {entry["text"].split()[0] for entry in turn["history"] if entry["role"] == "user"}
    run = uuid4().hex
    for part in range(int(parts)):
        await asyncio.sleep(float(pause) * random.uniform(0.5, 1))
        yield f"answer {lane} {number} {part} {run} {len(heard - {lane})} {'x' * 90}\n\n"


@frozen
class Question:
    id: str
    parts: int


@define
class Lane:
    """One session. `place` is where its answers belong."""

    name: str
    author: object
    place: tuple
    asked: list[Question] = Factory(list)


@frozen
class Seen:
    """A message from the bot. `answering` is the id that it cites, where that must be exact."""

    place: tuple
    text: str
    answering: str | None = None


def tally(lanes, seen):
    """Every count but `sent`, `answered`, `told to wait` and `failed visibly` is a broken promise."""
    counts = Counter(sent=sum(len(lane.asked) for lane in lanes))
    by_name = {lane.name: lane for lane in lanes}
    shown = {lane.place: [] for lane in lanes}
    for message in seen:
        if message.place not in shown:
            counts["misdelivered"] += 1
        elif message.text.strip() == DELAYED:
            counts["told to wait"] += 1
        elif message.text.strip() == FAILED:
            shown[message.place].append(_APOLOGY)
        else:
            counts["garbled"] += bool(_PART.sub("", message.text).strip())
            for name, number, part, run, foreign in _PART.findall(message.text):
                if int(foreign) or not _belongs(message, by_name.get(name), int(number)):
                    counts["misdelivered"] += 1
                else:
                    shown[message.place].append((int(number), int(part), run))
    for lane in lanes:
        counts.update(_tally_lane(lane, shown[lane.place]))
    return counts


def _belongs(message, lane, number):
    return (
        lane and message.place == lane.place and message.answering in (None, lane.asked[number].id)
    )


def _tally_lane(lane, shown):
    """A turn that fails leaves what it had streamed, from any of its runs, and then apologises."""
    parts = [item[:2] for item in shown if item is not _APOLOGY]
    counts = Counter(
        {"doubled": len(parts) - len(set(parts)), "out of order": int(parts != sorted(parts))}
    )
    failed, surplus = _apologies(lane, shown)
    counts["doubled"] += surplus
    for number, question in enumerate(lane.asked):
        if number in failed:
            counts["failed visibly"] += 1
        elif all((number, part) in parts for part in range(question.parts)):
            counts["answered"] += 1
            counts["garbled"] += len({item[2] for item in shown if item and item[0] == number}) > 1
        else:
            counts["lost"] += 1
    return counts


def _apologies(lane, shown):
    """The questions that got one, and how many are left over.

    An apology names no question. Those between two answers go to the questions between these, and
    one more may close the first answer.
    """
    failed, surplus = set(), 0
    previous, apologies = -1, 0
    for item in [*shown, (len(lane.asked),)]:
        if item is _APOLOGY:
            apologies += 1
            continue
        candidates = range(item[0] - 1, max(previous, 0) - 1, -1)
        failed.update(candidates[:apologies])
        surplus += max(apologies - len(candidates), 0)
        previous, apologies = item[0], 0
    return failed, surplus
