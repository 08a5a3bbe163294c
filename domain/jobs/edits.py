"""What becomes of a job when its message is edited or deleted."""

from typing import Literal

from attrs import evolve

from threadwise.domain.jobs.writes import Kind
from threadwise.domain.routing.effects import Amend, Request


def as_edited(request: Request, edit: Amend) -> Request:
    if request.trigger != "message" or request.message.sender != edit.sender:
        return request
    text = edit.text if edit.whole_text is None else edit.whole_text
    return evolve(request, message=evolve(request.message, text=text))


def on_retraction(
    kind: Kind, state: str, request: Request | None, *, is_tried: bool, has_answer: bool
) -> Literal["drop", "mark"] | None:
    """What becomes of a deleted message's job. One that is marked goes on, but leaves no history."""
    if kind != "turn":
        return None if is_tried else "drop"
    if request is None or request.trigger != "message":  # a decision stands
        return None
    if state == "running":
        return "mark"
    return None if has_answer and state != "failed" else "drop"
