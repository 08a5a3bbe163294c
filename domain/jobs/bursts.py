"""Several messages as one turn. Each keeps a job of its own, and the last one's carries them all.

1. A message joins the last turn of its lane if that is untried, and its own sender's, and either
   came within `gather_seconds` before it or waits behind another.
2. Only plain messages are gathered, and `MAX_PARTS` at most, so no burst waits for ever.
"""

from collections.abc import Sequence
from datetime import datetime

from attrs import evolve

from threadwise.domain.conversation.history import with_file_names
from threadwise.domain.jobs.reads import UntriedTurn
from threadwise.domain.routing.effects import Request

MAX_PARTS = 20


def joins(request: Request, last: UntriedTurn) -> bool:
    earlier = last.request
    if not earlier.gather_seconds or earlier.message.sender != request.message.sender:
        return False
    is_soon = _seconds_between(earlier, request) < request.gather_seconds + 1  # whole seconds
    return earlier.earlier_parts + 1 < MAX_PARTS and (is_soon or not last.is_first)


def _seconds_between(earlier: Request, later: Request) -> float:
    if not (earlier.message.sent_at and later.message.sent_at):
        return 0
    first, second = map(datetime.fromisoformat, (earlier.message.sent_at, later.message.sent_at))
    return (second - first).total_seconds()


def gathered(requests: Sequence[Request]) -> Request:
    """One request for them all, oldest first."""
    last, messages = requests[-1], [each.message for each in requests]
    return evolve(
        last,
        message=evolve(
            last.message,
            text="\n".join(filter(None, (each.text for each in messages))),
            files=tuple(file for each in messages for file in each.files),
        ),
        context=tuple(dict.fromkeys(line for each in requests for line in each.context)),
        remote_files=tuple(file for each in requests for file in each.remote_files),
        quoted_files=tuple(file for each in requests for file in each.quoted_files),
        joins_thread=requests[0].joins_thread,
        parts=tuple(
            evolve(
                each.message,
                text=with_file_names(each.message.text, each.message.files or each.remote_files),
                files=(),
            )
            for each in requests
        ),
    )
