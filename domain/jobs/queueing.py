"""What a message or a send puts into the queue. Jobs in one lane run one at a time, in order.

1. A session's turns and resets share a lane. Notices and sends have others, and wait for no turn.
2. A job's id follows from its cause, so a cause that comes twice queues nothing new.
3. A turn that has to wait says so, if its account wants that.
4. At `MAX_WAITING` a session is full. A further turn is recorded as failed, with one notice an hour.
5. A stop ends every turn of the session that has no answer. It and a reset withdraw its timers.
   One at a channel's top level also ends its sender's turns there, and withdraws the timers of
   their sessions. If it finds no turn, it withdraws its sender's questions there instead.
6. A send that folds joins the latest one of its lane, if that is untried and both fit one message.
7. A send for a later time has a lane of its own.

When messages are gathered is in bursts.py, what follows a choice in sequels.py or reviewed.py,
what a pause does in pausing.py, what an edit or a deletion does in edits.py, and what a job leaves
behind in aftermath.py.
"""

import json
from contextlib import suppress

from attrs import evolve, frozen

from threadwise.domain.conversation import commands, drafts
from threadwise.domain.conversation.answer import Answer, BadOutput, joined
from threadwise.domain.jobs import bursts, pausing, reviewed, sequels
from threadwise.domain.jobs.lanes import SCHEDULED, state_on_entering, turn_lane
from threadwise.domain.jobs.reads import Queue, WaitingSend
from threadwise.domain.jobs.writes import (
    CancelTurn,
    GatherTurn,
    NewJob,
    Remark,
    StopTurn,
    Wake,
    Write,
)
from threadwise.domain.routing.effects import (
    Ask,
    Bounce,
    Choose,
    Effect,
    Pause,
    Reset,
    Resume,
    Say,
    SentByHand,
    Stop,
)
from threadwise.domain.routing.keys import digest
from threadwise.domain.routing.targets import Destination

MAX_WAITING = 10_000


@frozen
class Cause:
    """A message that was just recorded. `identity` is the bot's."""

    account: str
    identity: str
    message_id: str
    now: float

    @property
    def job_id(self) -> str:
        """With the identity in it, two bots that answer one message share no idempotency key."""
        return digest(self.account, self.identity, self.message_id)


def plan(effect: Effect, cause: Cause, queue: Queue) -> list[Write]:
    """The writes for one effect. They are made before the next effect is planned."""
    match effect:
        case Ask():
            return _turn(effect, cause, queue)
        case Say():
            return [evolve(_notice(effect, effect.text, cause, queue), error=effect.error)]
        case Reset():
            withdrawn = sequels.withdraw_all(queue.timers(effect.session), cause.now)
            return [*withdrawn, _notice(effect, commands.RESET_DONE, cause, queue)]
        case Stop():
            return _stop(effect, cause, queue)
        case Choose(is_review=True):
            return _review(effect, cause, queue)
        case Choose():
            return sequels.decide(effect, cause.job_id, cause.now, queue)
        case SentByHand():
            return reviewed.sent_by_hand(effect, cause.now, queue)
        case Pause(session):
            return pausing.on_pausing(session, queue)
        case Resume(session):
            return [Wake(session)]
        case Bounce():
            return [Remark(effect.job_id, f"bounced: {cause.message_id}")]
        case _:
            return [effect]


def _turn(ask: Ask, cause: Cause, queue: Queue) -> list[Write]:
    ahead = queue.length(lane := turn_lane(ask.session), MAX_WAITING)
    turn = NewJob(
        id=cause.job_id,
        kind="turn",
        session=ask.session,
        lane=lane,
        address=ask.address,
        state="queued" if ahead else "ready",
        due_at=max(cause.now + ask.request.gather_seconds, ask.not_before),
        request=ask.request,
        message_id=ask.request.message.id,
    )
    last = queue.untried_turn(lane) if ahead and ask.request.gather_seconds else None
    if last and bursts.joins(ask.request, last):
        request = evolve(ask.request, earlier_parts=last.request.earlier_parts + 1)
        in_its_place = evolve(turn, request=request, state="ready" if last.is_first else "queued")
        return [GatherTurn(last.id, into=turn.id), in_its_place]
    if ahead >= MAX_WAITING:
        hourly = digest(digest(ask.session, str(cause.now // 3600)), "notice")
        return [
            evolve(turn, state="failed", error="too many turns were waiting in the session"),
            evolve(_notice(ask, commands.TOO_MANY, cause, queue), id=hourly),
        ]
    if ahead and ask.notice_if_busy:
        return [turn, _notice(ask, ask.notice_if_busy, cause, queue)]
    return [turn]


def _review(choose: Choose, cause: Cause, queue: Queue) -> list[Write]:
    timer = queue.timer(choose.question_id)
    writes = reviewed.decide(choose, cause.job_id, cause.now, queue)
    if not (timer and choose.address) or choose.option == drafts.DISCARD:
        return writes
    is_paused = queue.of(timer.account).is_paused(timer.session)
    if pausing.holds_up(timer.request.draft, is_paused=is_paused):
        told = Say(session=timer.session, address=choose.address, text=drafts.WAITS_FOR_RESUME)
        writes.append(_notice(told, told.text, cause, queue))
    return writes


def _stop(stop: Stop, cause: Cause, queue: Queue) -> list[Write]:
    turns = queue.unanswered_turns(turn_lane(stop.session), stop.also_of)
    sessions = sorted({stop.session, *(turn.session for turn in turns)})
    timers = {timer.id: timer for session in sessions for timer in queue.timers(session)}
    if stop.also_of and not turns:
        timers |= {question.id: question for question in queue.questions_of(*stop.also_of)}
    return [
        *(StopTurn(turn.id) if turn.is_first else CancelTurn(turn.id) for turn in turns),
        *sequels.withdraw_all(timers.values(), cause.now),
        _notice(
            stop, commands.STOPPED if turns or timers else commands.NOTHING_TO_STOP, cause, queue
        ),
    ]


def _notice(effect: Ask | Say | Reset | Stop, text: str, cause: Cause, queue: Queue) -> NewJob:
    is_reset = isinstance(effect, Reset)
    lane = turn_lane(effect.session) if is_reset else f"notices {effect.session}"
    return NewJob(
        id=digest(cause.job_id, "notice"),
        kind="reset" if is_reset else "notice",
        session=effect.session,
        lane=lane,
        address=effect.address,
        state=state_on_entering(lane, queue),
        due_at=cause.now,
        answer=Answer(closing=text),
        message_id=cause.message_id,
    )


def plan_send(
    job_id: str, account: str, answer: Answer, to: Destination, now: float, queue: Queue
) -> tuple[NewJob, WaitingSend | None]:
    """The send's own job, and the earlier send as it is once it has taken this one in."""
    place = to.session or f"{account} {json.dumps(to.address, separators=(',', ':'))}"
    lane = f"folds {to.fold.key}" if to.fold else f"sends {place}"
    send = NewJob(
        id=job_id,
        kind="send",
        session=to.session,
        lane=lane,
        address=to.address,
        state=state_on_entering(lane, queue),
        due_at=to.fold.due_at(now, now) if to.fold else now,
        answer=answer,
    )
    if to.at is not None:
        return evolve(
            send, lane=f"{SCHEDULED}{job_id}", state="ready", due_at=max(to.at, now)
        ), None
    if to.fold and (earlier := queue.untried_send(lane)):
        with suppress(BadOutput):
            due_at = to.fold.due_at(earlier.created_at, now)
            both = evolve(earlier, answer=joined(earlier.answer, answer), due_at=due_at)
            return evolve(send, state="done", answer=None, folded_into=earlier.id), both
    return send, None
