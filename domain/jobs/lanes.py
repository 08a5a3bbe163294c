"""Lanes. The jobs of one run one at a time, in order."""

from typing import Literal

from threadwise.domain.jobs.reads import Queue

SCHEDULED = "scheduled "
"""How the lane of a send for a later time begins."""


def turn_lane(session: str) -> str:
    return f"turns {session}"


def state_on_entering(lane: str, queue: Queue) -> Literal["ready", "queued"]:
    return "queued" if queue.length(lane, 1) else "ready"


def due_on_becoming_first(due_at: float, now: float) -> float:
    """Behind what is due in other lanes, so that a flood in one starves none."""
    return max(due_at, now)
