"""What a pause does to a session's work. What it does to messages is in routing/pauses.py.

1. Turns that follow a message are stopped, and their messages are kept as context.
2. Other turns, timers, and answers that have not left wait until the session is resumed.
3. Notices and sends go on, and so does the answer that hands over.
"""

from threadwise.domain.jobs.job import Job
from threadwise.domain.jobs.lanes import turn_lane
from threadwise.domain.jobs.reads import Queue
from threadwise.domain.jobs.writes import CancelTurn, Filed, StopTurn, Write
from threadwise.domain.routing.pauses import kept

UNTIL_RESUMED = 1e11
"""When a timer is due while it waits."""
LOOK_SECONDS = 60
"""A resume wakes a job, unless it comes while that is being given back."""


def on_pausing(session: str, queue: Queue) -> list[Write]:
    writes: list[Write] = []
    for each in queue.unanswered_messages(turn_lane(session)):
        request = each.request
        lines = kept(session, request.message, request.context, request.remote_files)
        stop = StopTurn(each.turn_id) if each.is_first else CancelTurn(each.turn_id)
        writes += [*(Filed(line, record=each.record) for line in lines), stop]
    return writes


def must_wait(job: Job) -> bool:
    if job.answer is None:
        return job.is_paused and not job.stop_requested
    return job.is_paused and job.answer.has_content and not job.answer.hands_over
