"""What a message or a send puts into the queue. Jobs in one lane run one at a time, in order.

1. A session's turns and resets share a lane. Notices and sends have others, and wait for no turn.
2. A job's id follows from its cause, so a cause that comes twice queues nothing new.
3. A turn that has to wait says so, if its account wants that.
4. At `MAX_WAITING` a session is full. A further turn is recorded as failed, with one notice an hour.
5. A stop is for the turn that is first in its lane, while that has no answer.
6. A send that folds joins the latest one of its lane, if that is untried and both fit one message.
7. A reset clears the history when its turn in the lane comes, unless it is cancelled.
"""

import json
from contextlib import suppress
from typing import Literal, Protocol

from attrs import evolve, frozen

from threadwise.domain.conversation import commands
from threadwise.domain.conversation.answer import Answer, BadOutput, joined
from threadwise.domain.inputs.wire import Json
from threadwise.domain.jobs.job import Ending
from threadwise.domain.routing.effects import (
    Amend,
    Ask,
    Bounce,
    Effect,
    Note,
    Observe,
    Request,
    Reset,
    Retract,
    Say,
    Stop,
)
from threadwise.domain.routing.keys import digest
from threadwise.domain.routing.targets import Destination

MAX_WAITING = 10_000

Kind = Literal["turn", "reset", "notice", "send"]


@frozen(kw_only=True)
class NewJob:
    """Only the first open job of a lane is "ready". One that is over at once still uses its id up."""

    id: str
    kind: Kind
    session: str | None
    lane: str
    address: Json
    state: Literal["ready", "queued"] | Ending
    due_at: float
    request: Request | None = None
    answer: Answer | None = None
    message_id: str | None = None
    error: str | None = None
    folded_into: str | None = None


@frozen
class WaitingSend:
    id: str
    session: str | None
    answer: Answer
    created_at: float
    due_at: float


@frozen
class StopFirst:
    lane: str


@frozen
class Remark:
    """An error on a job, which does not change how the job ends."""

    job_id: str
    error: str


Write = NewJob | StopFirst | Remark | Observe | Note | Amend | Retract


class Queue(Protocol):
    """What the rules may ask about a lane."""

    def length(self, lane: str, at_most: int, /) -> int: ...

    def awaits_agent(self, lane: str, /) -> bool:
        """Whether its first job is a turn without an answer."""

    def untried_send(self, lane: str, /) -> WaitingSend | None:
        """The latest that was never claimed."""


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
            return [_notice(effect, effect.text, cause, queue)]
        case Reset():
            return [_notice(effect, commands.RESET_DONE, cause, queue)]
        case Stop() if queue.awaits_agent(lane := turn_lane(effect.session)):
            return [StopFirst(lane), _notice(effect, commands.STOPPED, cause, queue)]
        case Stop():
            return [_notice(effect, commands.NOTHING_TO_STOP, cause, queue)]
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
        due_at=max(cause.now, ask.not_before),
        request=ask.request,
        message_id=ask.request.message.id,
    )
    if ahead >= MAX_WAITING:
        hourly = digest(digest(ask.session, str(cause.now // 3600)), "notice")
        return [
            evolve(turn, state="failed", error="too many turns were waiting in the session"),
            evolve(_notice(ask, commands.TOO_MANY, cause, queue), id=hourly),
        ]
    if ahead and ask.notice_if_busy:
        return [turn, _notice(ask, ask.notice_if_busy, cause, queue)]
    return [turn]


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
    if to.fold and (earlier := queue.untried_send(lane)):
        with suppress(BadOutput):
            due_at = to.fold.due_at(earlier.created_at, now)
            both = evolve(earlier, answer=joined(earlier.answer, answer), due_at=due_at)
            return evolve(send, state="done", answer=None, folded_into=earlier.id), both
    return send, None


def turn_lane(session: str) -> str:
    return f"turns {session}"


def state_on_entering(lane: str, queue: Queue) -> Literal["ready", "queued"]:
    return "queued" if queue.length(lane, 1) else "ready"


def due_on_becoming_first(due_at: float, now: float) -> float:
    """Behind what is due in other lanes, so that a flood in one starves none."""
    return max(due_at, now)


def clears_history(kind: Kind, ending: Ending) -> bool:
    return kind == "reset" and ending != "cancelled"
