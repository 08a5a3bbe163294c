"""Answers that a person sees before they leave. See ADR/0009-review.md.

1. With review on, only an explicit send leaves unseen. Any other answer is held, and a notice is
   withheld. A failure is reported to the review channel, if there is one.
2. A held job is frozen: its text, files and envelope are those that are shown.
3. A second job shows it, and asks a question. That closes once, and only "send" frees the first.
4. A correction cancels it, and queues a turn to write it again. That turn adds no history.
5. An answer enters the history when it has left.
6. The time to answer a question in a draft runs from the draft's approval.
"""

from collections.abc import Sequence
from typing import Literal

from attrs import evolve, frozen

from threadwise.domain.conversation import drafts
from threadwise.domain.conversation.answer import Answer
from threadwise.domain.conversation.drafts import Letter
from threadwise.domain.conversation.turn import (
    Choice,
    Context,
    Conversation,
    File,
    HistoryEntry,
    Message,
)
from threadwise.domain.conversation.wishes import MAX_SECONDS
from threadwise.domain.inputs.wire import Json
from threadwise.domain.jobs import sequels
from threadwise.domain.jobs.job import Job, NewQuestion, Relayed, Submission, Timer
from threadwise.domain.jobs.writes import DelayTimer, NewJob, Write
from threadwise.domain.routing.effects import Draft, Request
from threadwise.domain.routing.keys import digest

Fate = Literal["deliver", "hold", "withhold"]

FOLDER = "drafts"
_NOTHING_ASKED = Request(
    conversation=Conversation(id="", title="", kind="direct"),
    message=Message(id="", sender="", sender_name="", text="(it is no longer kept)"),
)


@frozen(kw_only=True)
class Review:
    """What an account asks for. `account` and `channel` are a chat's, where reviewers are."""

    mode: Literal["off", "drafts", "chat"] = "off"
    account: str | None = None
    channel: str | None = None
    who: tuple[str, ...] = ("*",)
    failure_notices: bool = True


@frozen(kw_only=True)
class Frozen:
    """An address at which rules give one envelope for good, and what would go there."""

    address: Json
    letter: Letter
    files: tuple[File, ...]


def fate(review: Review, job: Job, answer: Answer, *, is_failure: bool) -> Fate:
    if job.message_id is None or answer.is_frozen:
        return "deliver"
    if review.mode == "off":
        return "withhold" if is_failure and not review.failure_notices else "deliver"
    return "hold" if _is_letter(answer) else "withhold"


def _is_letter(answer: Answer) -> bool:
    return bool(answer.text.strip() or answer.files or answer.question)


def on_holding(job_id: str, now: float) -> list[Write]:
    """The draft's own question, if it has one, does not expire before the draft does."""
    return [DelayTimer(job_id, now + MAX_SECONDS)]


def remembered(review: Review, job: Job, said: Sequence[HistoryEntry]) -> list[HistoryEntry]:
    if job.request and job.request.correction:
        return []
    return [entry for entry in said if review.mode == "off" or entry.role == "user"]


def question_id(job_id: str) -> str:
    return digest(job_id, "review")


def submission(review: Review, job: Job, answer: Answer, draft: Frozen, now: float) -> Submission:
    request, is_in_folder = job.request or _NOTHING_ASKED, review.mode == "drafts"
    asked = evolve(request.asked, text=drafts.as_asked(request.asked), files=())
    if is_in_folder:
        account, address, place = job.account, draft.address | {"is_draft": True}, (FOLDER, "")
        shown = evolve(answer, is_for_review=True)
    else:
        account, address = str(review.account), _reviewers_address(review, request)
        place = address["channel"], address["thread"] or ""
        text = drafts.shown(draft.letter, _occasion(request, asked))
        shown = Answer(
            text=text, files=draft.files, question=drafts.HOW_TO_REVIEW, is_for_review=True
        )
    about = Draft(
        job_id=job.id,
        letter=draft.letter,
        account=account,
        address=address,
        hands_over=answer.hands_over,
    )
    question = Timer(
        id=question_id(job.id),
        seconds=MAX_SECONDS,
        address=job.address,
        request=evolve(
            sequels.following(request, "choice", ""),
            message=asked,
            context=_corrections_so_far(request),
            choice=Choice(),
            draft=about,
        ),
        question=NewQuestion(
            options=drafts.OPTIONS,
            who=review.who,
            channel=place[0],
            thread=place[1],
            account=account,
        ),
    )
    return Submission(
        answer=evolve(answer, is_frozen=True),
        address=draft.address,
        question=question,
        showing=Relayed(account, _send(question.id, job, address, shown, now)),
    )


def _occasion(request: Request, asked: Message) -> str | None:
    if request.correction:
        return None
    if request.choice and request.choice.by is None:
        return drafts.AFTER_EXPIRY
    return drafts.occasion(asked, is_timer=request.trigger == "timer")


def _corrections_so_far(request: Request) -> tuple[Context, ...]:
    if not request.correction:
        return ()
    return (
        *request.context[: -drafts.REWRITING_NOTES],
        drafts.earlier_correction(request.message),
    )


def in_thread(address: Json, root: str | None) -> Json:
    """For the later messages of one that shows a draft in a chat."""
    return address | {"thread": address["thread"] or root} if root else address


def failure(review: Review, job: Job, error: str) -> list[Relayed]:
    sender = job.request.asked.sender if job.request else ""
    text = drafts.failure(job.session or "", sender, error, job.id)
    return _report(review, job, f"failure {job.fence}", text) if job.message_id else []


def not_rewritten(review: Review, job: Job, answer: Answer) -> list[Relayed]:
    """A reviewer waits for a new draft."""
    if not (job.request and job.request.correction) or _is_letter(answer):
        return []
    return _report(review, job, "not rewritten", drafts.NOT_REWRITTEN)


def hand_over(review: Review, job: Job, note: str) -> list[Relayed]:
    asked = (job.request or _NOTHING_ASKED).asked
    return _report(review, job, "hand-over", drafts.handed_over(job.session or "", asked, note))


def _report(review: Review, job: Job, about: str, text: str) -> list[Relayed]:
    if not (review.account and review.channel):
        return []
    address = _reviewers_address(review, job.request)
    send = _send(digest(job.id, about), job, address, Answer(closing=text), due_at=0)
    return [Relayed(review.account, send)]


def _reviewers_address(review: Review, request: Request | None) -> Json:
    if request and request.correction:
        return request.correction.address
    return {"channel": review.channel, "thread": None, "anchor": None}


def _send(send_id: str, job: Job, address: Json, answer: Answer, due_at: float) -> NewJob:
    return NewJob(
        id=send_id,
        kind="send",
        session=job.session,
        lane=f"reviews {send_id}",
        address=address,
        state="ready",
        due_at=due_at,
        answer=answer,
    )
