"""What a job leaves behind, once it has its answer and once it has ended.

1. A history has each message of a turn that was not deleted, where a later deletion can find it.
2. A stop or a reset that came while the agent worked is for the timers that it has just set too.
3. A reset clears the history when its turn in the lane comes, unless it is cancelled.
4. A send for a later time enters the history when it has left, and its record ages from its end.
   A reviewed answer too enters it then.
5. Only a failed job keeps what a retry needs, unless its message was deleted while it ran.
"""

from collections.abc import Mapping

from attrs import frozen

from threadwise.domain.jobs import sequels
from threadwise.domain.jobs.job import Ending
from threadwise.domain.jobs.lanes import SCHEDULED, turn_lane
from threadwise.domain.jobs.reads import Queue
from threadwise.domain.jobs.writes import Kind, Write
from threadwise.domain.routing.effects import Request


@frozen
class Source:
    """A message that the user's entry in a history is made of. Without `text`, it is all of it."""

    message_id: str
    record: int
    text: str | None = None


@frozen(kw_only=True)
class Aftermath:
    is_kept_for_retry: bool
    is_retracted_now: bool
    clears_history: bool
    enters_history: bool
    ages_from_now: bool


def sources(request: Request, undeleted: Mapping[str, int]) -> list[Source]:
    """`undeleted` has the records of the turn's messages, by id."""
    if request.parts:
        kept = (part for part in request.parts if part.id in undeleted)
        return [Source(part.id, undeleted[part.id], part.text) for part in kept]
    if (own := request.message.id) not in undeleted:
        return []
    is_written = request.trigger == "message" or bool(request.choice and request.choice.by)
    return [Source(own if is_written else "", undeleted[own])]


def on_setting_timers(
    session: str, now: float, queue: Queue, *, is_stopped: bool, is_followed: bool
) -> list[Write]:
    if is_stopped or (is_followed and queue.has_reset(turn_lane(session))):
        return sequels.withdraw_all(queue.timers(session), now)
    return []


def on_ending(
    ending: Ending, kind: Kind, lane: str, *, is_marked: bool, is_frozen: bool = False
) -> Aftermath:
    is_scheduled = lane.startswith(SCHEDULED)
    return Aftermath(
        is_kept_for_retry=ending == "failed",
        is_retracted_now=ending == "failed" and is_marked,
        clears_history=kind == "reset" and ending != "cancelled",
        enters_history=(is_scheduled or is_frozen) and ending == "done",
        ages_from_now=is_scheduled,
    )
