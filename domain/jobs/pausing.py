"""What a pause does to a session's work. What it does to messages is in routing/pauses.py.

1. Turns that follow a message are stopped, and their messages are kept as context.
2. Other turns, timers, and answers that have not left wait until the session is resumed.
3. A timer's turn that is running starts again then. One that follows a question must not run twice,
   so it is stopped. A correction's goes on, since only reviewers see its answer.
4. Notices and sends go on, and so does the answer that hands over, however often it is corrected.
"""

from threadwise.domain.jobs.job import Job
from threadwise.domain.jobs.lanes import turn_lane
from threadwise.domain.jobs.reads import Queue, UnansweredMessage
from threadwise.domain.jobs.writes import CancelTurn, Filed, PutBackTurn, StopTurn, Write
from threadwise.domain.routing.effects import Draft
from threadwise.domain.routing.pauses import kept

UNTIL_RESUMED = 1e11
"""When a timer is due while it waits."""
LOOK_SECONDS = 60
"""A resume wakes a job, unless it comes while that is being given back."""


def on_pausing(session: str, queue: Queue) -> list[Write]:
    turns = queue.unanswered_messages(turn_lane(session))
    return [write for turn in turns for write in _silencing(session, turn)]


def _silencing(session: str, turn: UnansweredMessage) -> list[Write]:
    request = turn.request
    if request.correction:
        return []
    if request.trigger == "timer":
        return [PutBackTurn(turn.turn_id)]
    stop = StopTurn(turn.turn_id, is_for_pause=True) if turn.is_first else CancelTurn(turn.turn_id)
    if request.choice and request.choice.by is None:  # it expired, and nobody said anything
        return [stop]
    lines = kept(session, request.message, request.context, request.remote_files)
    return [*(Filed(line, record=turn.record) for line in lines), stop]


def must_wait(job: Job) -> bool:
    if job.answer is None:
        return job.is_paused and not (job.stop_requested or rewrites_hand_over(job))
    return job.is_paused and job.answer.has_content and not job.answer.hands_over


def rewrites_hand_over(job: Job) -> bool:
    return bool(job.request and job.request.correction and job.request.correction.hands_over)


def holds_up(draft: Draft | None, *, is_paused: bool) -> bool:
    """Whether its approval or its correction would wait."""
    return is_paused and not (draft and draft.hands_over)
