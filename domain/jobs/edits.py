"""What becomes of a job when its message is edited or deleted.

1. A turn that waits runs as its message was edited.
2. If that is deleted, the turn does not run again. The latest other line of its burst takes its place.
3. A turn that is running goes on, and so does any turn after a choice. The words enter no history.
4. The turn of a timer or an expiry has no message of its own, and stays as it is.
"""

from attrs import evolve, frozen

from threadwise.domain.jobs.writes import Kind
from threadwise.domain.routing.effects import Amend, Request


@frozen(kw_only=True)
class JobOfMessage:
    id: str
    kind: Kind
    caused_by: str
    state: str
    is_tried: bool
    has_request: bool
    has_answer: bool
    parts: tuple[str, ...]
    """The jobs of its burst that it still carries, oldest first."""


@frozen
class Mark:
    """It goes on, but its message enters no history."""


@frozen
class Drop:
    """It is cancelled. `heir` is the part that takes its place, and carries the others."""

    heir: str | None = None


def as_edited(request: Request, edit: Amend) -> Request:
    if request.trigger != "message" or request.message.sender != edit.sender:
        return request
    text = edit.text if edit.whole_text is None else edit.whole_text
    return evolve(request, message=evolve(request.message, text=text))


def on_retraction(job: JobOfMessage) -> Mark | Drop | None:
    if job.kind != "turn":
        return None if job.is_tried else Drop()
    if not job.has_request or job.caused_by in ("timer", "expiry"):
        return None
    if job.state == "running" or job.caused_by == "choice":
        return Mark()
    if job.has_answer and job.state != "failed":
        return None
    return Drop(heir=job.parts[-1] if job.parts else None)


def is_called_off(caused_by: str, *, is_marked: bool) -> bool:
    """Whether a job is to end, if it is claimed once more. A decision stands."""
    return is_marked and caused_by == "message"
