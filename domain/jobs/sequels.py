"""Turns that follow a turn: those of timers, and those of questions that are decided or expire.

1. A question is a timer for its expiry, so either is stored with the answer or not at all.
2. A question closes once: decided, expired or withdrawn. Its post is then revised to say which.
3. What follows is an ordinary turn at the back of the session's lane. Until then nothing waits.
4. A session has `MAX_PENDING` timers, and `MAX_PER_HOUR` of them fire in an hour. More fire late.
5. After `MAX_IN_A_ROW` turns that no person caused, a turn may set no further one.
"""

from collections.abc import Iterable, Mapping, Sequence

from attrs import evolve, frozen

from threadwise.domain.conversation import commands
from threadwise.domain.conversation.answer import BadOutput
from threadwise.domain.conversation.turn import Choice, Trigger
from threadwise.domain.conversation.wishes import MAX_PENDING, Question, Wishes
from threadwise.domain.inputs.text import one_line, utc_time
from threadwise.domain.inputs.wire import Json
from threadwise.domain.jobs.job import Job, NewQuestion, Timer
from threadwise.domain.jobs.lanes import state_on_entering, turn_lane
from threadwise.domain.jobs.pausing import UNTIL_RESUMED
from threadwise.domain.jobs.reads import Queue, StoredTimer
from threadwise.domain.jobs.revisions import revising
from threadwise.domain.jobs.writes import (
    CancelTurn,
    CloseQuestion,
    Closing,
    DelayTimer,
    EndTimer,
    Filed,
    NewJob,
    Write,
)
from threadwise.domain.routing.effects import Choose, Draft, Request
from threadwise.domain.routing.keys import digest

MAX_PER_HOUR = 60
MAX_IN_A_ROW = 500
HOUR = 3600


@frozen
class Decider:
    """An entry of a question's `who`: as `allow` would match it, and as a message mentions it."""

    id: str
    mention: str = ""


def deciders(found: Mapping[str, Decider | None], *, are_approvers: bool) -> list[Decider]:
    """Raises BadOutput. An agent's approvers are listed for all platforms, so one is enough."""
    known = list(filter(None, found.values()))
    unknown = [one_line(entry, 100) for entry, decider in found.items() if decider is None]
    if unknown and not are_approvers:
        raise BadOutput(f"a question's who names {unknown[0]!r}, who is unknown or not allowed")
    if unknown and not known:
        raise BadOutput("none of the agent's approvers is known and allowed on this account")
    return known


def timers_for(wishes: Wishes, job: Job, request: Request, address: Json) -> tuple[Timer, ...]:
    """Raises BadOutput. `address` is where later turns answer."""
    if job.pending + len(wishes.timers) + bool(wishes.question) > MAX_PENDING:
        raise BadOutput(f"the session would have more than {MAX_PENDING} timers and open questions")
    if request.timers_in_a_row >= MAX_IN_A_ROW and (wishes.timers or wishes.question):
        raise BadOutput(f"{MAX_IN_A_ROW} turns in a row came of timers, so this one may set none")
    return tuple(
        Timer(
            id=digest(job.id, "timer", str(number)),
            seconds=later.seconds,
            address=address,
            request=following(request, "timer", later.note),
        )
        for number, later in enumerate(wishes.timers)
    )


def pose(
    question: Question,
    deciders: Sequence[Decider],
    job: Job,
    request: Request,
    address: Json,
    place: tuple[str, str],
) -> tuple[str, Timer]:
    """The question as it is shown, and its timer."""
    mentions = [each.mention for each in deciders if each.mention]
    who = tuple(each.id for each in deciders) or (request.asked.sender,)
    return commands.question(question.text, question.options, mentions), Timer(
        id=job.id,
        seconds=question.expires_seconds,
        address=address,
        request=evolve(following(request, "choice", ""), choice=Choice(data=question.data)),
        question=NewQuestion(options=question.options, who=who, channel=place[0], thread=place[1]),
    )


def following(request: Request, trigger: Trigger, text: str) -> Request:
    return Request(
        conversation=request.conversation,
        message=evolve(request.asked, text=text, files=()),
        overhears=request.overhears,
        takes_notes_of=request.takes_notes_of,
        agent=request.agent,
        trigger=trigger,
        timers_in_a_row=request.timers_in_a_row + 1,
    )


def decide(choose: Choose, job_id: str, now: float, queue: Queue) -> list[Write]:
    timer = queue.timer(choose.question_id)
    if not (timer and timer.request.choice):
        return []
    message = choose.message
    choice = evolve(
        timer.request.choice, option=choose.option, by=message.sender, by_name=message.sender_name
    )
    request = evolve(
        timer.request,
        message=message,
        context=(*timer.request.context, *choose.context),
        remote_files=choose.remote_files,
        quoted_files=choose.quoted_files,
        choice=choice,
        timers_in_a_row=0,
    )
    decided = evolve(timer, request=request, address=choose.address or timer.address)
    closing = CloseQuestion(timer.id, "decided", choose.at, choice)
    return [*close(timer, closing, now), EndTimer(timer.id), turn(job_id, decided, now, queue)]


def withdraw(timer: StoredTimer, now: float) -> list[Write]:
    return _ended(timer, "withdrawn", now)


def _ended(timer: StoredTimer, closing: Closing, now: float) -> list[Write]:
    held = [CancelTurn(draft.job_id)] if (draft := timer.request.draft) else []
    return [*close(timer, CloseQuestion(timer.id, closing, now), now), EndTimer(timer.id), *held]


def drop(draft: Draft, now: float, queue: Queue) -> list[Write]:
    """A question in a mail that never leaves can have no answer."""
    own = queue.timer(draft.job_id)
    return [CancelTurn(draft.job_id), *(withdraw(own, now) if own else ())]


def withdraw_all(timers: Iterable[StoredTimer], now: float) -> list[Write]:
    return [write for timer in timers for write in withdraw(timer, now)]


def fire(timer: StoredTimer, now: float, queue: Queue) -> list[Write]:
    if queue.is_paused(timer.session):
        return [DelayTimer(timer.id, UNTIL_RESUMED)]
    if timer.request.draft:
        return _ended(timer, "expired", now)
    fired = queue.fired_since(timer.session, now - HOUR)
    if len(fired) >= MAX_PER_HOUR:
        return [DelayTimer(timer.id, fired[-MAX_PER_HOUR] + HOUR + 1)]
    return _go_on(timer, "expired", now, queue)


def lapse(timer: StoredTimer, now: float, queue: Queue) -> list[Write]:
    """Its agent has stopped waiting, and may have more to say."""
    return _go_on(timer, "withdrawn", now, queue)


def _go_on(timer: StoredTimer, closing: Closing, now: float, queue: Queue) -> list[Write]:
    message = evolve(timer.request.message, sent_at=utc_time(now))
    due = evolve(timer, request=evolve(timer.request, message=message))
    return [
        *close(timer, CloseQuestion(timer.id, closing, now), now),
        EndTimer(timer.id, has_fired=True),
        turn(digest(timer.id, "due"), due, now, queue),
    ]


def close(timer: StoredTimer, closing: CloseQuestion, now: float) -> list[Write]:
    if timer.request.choice is None:
        return []
    if timer.post is None:  # whoever stores the post's receipt revises it then
        return [closing]
    if draft := timer.request.draft:
        revision = revising(closing, timer.post, timer.session, draft.address, now)
        return [closing, Filed(revision, draft.account)]
    return [closing, revising(closing, timer.post, timer.session, timer.address, now)]


def turn(job_id: str, timer: StoredTimer, now: float, queue: Queue) -> NewJob:
    return NewJob(
        id=job_id,
        kind="turn",
        session=timer.session,
        lane=(lane := turn_lane(timer.session)),
        address=timer.address,
        state=state_on_entering(lane, queue),
        due_at=now,
        request=timer.request,
        message_id=timer.request.message.id,
        origin=timer.origin,
    )
