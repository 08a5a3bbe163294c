"""Drafts as an operator sees and decides them."""

from typing import Literal

from threadwise.domain.audit.records import DraftRecord, JobRecord
from threadwise.domain.conversation.answer import Answer
from threadwise.domain.conversation.drafts import DISCARD, SEND
from threadwise.domain.conversation.turn import File, Message
from threadwise.domain.inputs.wire import Json, list_at
from threadwise.domain.jobs.review import question_id
from threadwise.domain.jobs.reviewed import BY_HAND
from threadwise.domain.routing.effects import Choose
from threadwise.domain.routing.pauses import OPERATOR

Decision = Literal["send", "discard"]


def outcome(draft: DraftRecord) -> str:
    """One of waiting, approved, sent_by_hand, discarded, rewritten, expired and withdrawn."""
    question = draft.question
    if draft.is_found_sent:
        return "sent_by_hand"
    if question.closing != "decided":
        return question.closing or "waiting"
    if question.chosen == SEND:
        return "sent_by_hand" if question.chosen_by == BY_HAND else "approved"
    return "discarded" if question.chosen == DISCARD else "rewritten"


def progress(job: JobRecord) -> str:
    """The job of a draft that a person sent is cancelled, yet its mail has left."""
    is_by_hand = job.state == "cancelled" and job.draft and outcome(job.draft) == "sent_by_hand"
    return "sent_by_hand" if is_by_hand else job.progress


def operators_choice(job_id: str, decision: Decision, now: float) -> Choose:
    message = Message(id="", sender=OPERATOR, sender_name="An operator", text=decision)
    return Choose(
        question_id=question_id(job_id), option=decision, message=message, at=now, is_review=True
    )


def attached(answer: Answer, address: Json) -> list[File]:
    """The files of a held job that would leave, in the order of its letter's names."""
    return [answer.files[number] for number in list_at(address.get("frozen"), "attach")]
