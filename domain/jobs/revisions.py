"""The job that revises a closed question's post, or takes a draft out of its folder."""

from attrs import evolve

from threadwise.domain.conversation import commands, drafts
from threadwise.domain.conversation.answer import Answer, Revision
from threadwise.domain.inputs.wire import Json
from threadwise.domain.jobs.job import Relayed
from threadwise.domain.jobs.reads import QuestionPost, StoredTimer
from threadwise.domain.jobs.writes import CloseQuestion, NewJob
from threadwise.domain.routing.keys import digest


def revision_id(question_id: str) -> str:
    return digest(question_id, "revision")


def erasing(timer: StoredTimer, now: float) -> Relayed | None:
    """The revision for a question that is forgotten. It holds neither its words nor its session."""
    if timer.post is None:
        return None
    withdrawn, wordless = CloseQuestion(timer.id, "withdrawn", now), evolve(timer.post, text="")
    where = timer.request.draft or timer
    address = where.address
    if address.get("is_draft"):  # its id is enough to take it out of the folder
        address = {"is_draft": True, "frozen": {"message_id": timer.post.id}}
    return Relayed(where.account, revising(withdrawn, wordless, None, address, now))


def revising(
    closing: CloseQuestion, post: QuestionPost, session: str | None, address: Json, now: float
) -> NewJob:
    return NewJob(
        id=revision_id(closing.id),
        kind="notice",
        session=session,
        lane=f"revises {closing.id}",
        address=address,
        state="ready",
        due_at=now,
        answer=Answer(revision=Revision(post.id, _revised(post, closing, address))),
    )


def _revised(post: QuestionPost, closing: CloseQuestion, address: Json) -> str:
    option, name = closing.choice.option, closing.choice.by_name or ""
    if address.get("is_draft"):
        return ""
    if closing.closing != "decided":
        outcome = commands.EXPIRED if closing.closing == "expired" else commands.WITHDRAWN
    elif post.is_review:
        outcome = drafts.outcome(option, name)
    else:
        outcome = commands.chosen(option if post.has_options else None, name)
    return commands.closed(post.text.removesuffix(drafts.HOW_TO_REVIEW), outcome)
