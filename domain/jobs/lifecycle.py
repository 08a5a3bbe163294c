"""The life of a claimed job, as a state machine: `after(state, event)` says what to do next.

    CLAIMED -> ASKING -> DELIVERING or EXCUSING -> RELEASED

1. Unless the job has its answer, the agent is asked. What it has said so far is shown meanwhile.
2. A failed attempt gives the job back, for another after a pause. An attempt that ended with its
   process has failed too; one that a shutdown interrupted has not.
3. If the agent or a file is away, the job is given back with no attempt used. Unless the wait is
   short, the person is told, once.
4. The last attempt's failure, one that would only repeat, or too long a wait becomes an apology.
5. The answer is stored once, before any of it is final. The agent is never asked again.
6. The history gets a whole answer, or as much of a stopped one as was shown, and no failure.
7. While delivery has to wait, the job is given back, and holds no slot.
8. A turn that follows a choice may have acted on it, so it is never run twice. Once the agent may
   have been reached, any failure is final, and the thread is told that the outcome is unknown.
9. An answer may be held for review or withheld, and a job may wait for a pause to end: see
   review.py and pausing.py.
10. A job is released exactly once: given back, held, or ended. Only then may its lane move on.
"""

from enum import Enum, auto
from math import inf

from attrs import evolve, frozen

from threadwise.domain.conversation import commands, wishes
from threadwise.domain.conversation.answer import Answer
from threadwise.domain.conversation.history import exchange
from threadwise.domain.conversation.turn import HistoryEntry, Turn
from threadwise.domain.delivery.reconcile import TryAgain, Undeliverable, shown_text
from threadwise.domain.delivery.steps import Step
from threadwise.domain.jobs import backoff, pausing, review
from threadwise.domain.jobs.backoff import stream_pause_seconds
from threadwise.domain.jobs.job import Answered, Ended, Job, Postponed, Relayed, Timer
from threadwise.domain.jobs.review import Review
from threadwise.domain.routing.effects import Request
from threadwise.domain.routing.pauses import Paused

APOLOGY = Answer(closing=commands.FAILED)
UNKNOWN = Answer(closing=commands.OUTCOME_UNKNOWN)
EXCUSE = Answer(meanwhile=commands.DELAYED)
EXCUSE_AFTER_SECONDS = 5


class Phase(Enum):
    CLAIMED = auto()
    ASKING = auto()
    DELIVERING = auto()
    EXCUSING = auto()
    RELEASED = auto()


@frozen
class State:
    job: Job
    max_attempts: int
    phase: Phase = Phase.CLAIMED
    release: Ended | Postponed = Ended("done")
    """What follows once the answer, or the excuse, has been shown."""
    review: Review = Review()


@frozen
class Claimed:
    pass


@frozen
class Spoke:
    """The agent is still at work, and this is what it has said."""

    answer: Answer


@frozen
class Finished:
    turn: Turn
    answer: Answer
    state: wishes.State | None = None
    timers: tuple[Timer, ...] = ()
    pause: Paused | None = None


@frozen
class Failed:
    """The attempt failed or timed out. If `is_final`, another would too."""

    error: str
    is_final: bool = False


@frozen(kw_only=True)
class Away:
    """The agent or a file is. `patience_seconds` is what is left of the longest wait."""

    detail: str
    pause_seconds: float
    waited_seconds: float
    patience_seconds: float = inf
    was_asked: bool = False


@frozen
class Stopped:
    """A person stopped it. There is no `turn` if the agent was not reached."""

    turn: Turn | None


@frozen
class Reconciled:
    """The platform shows what it should, unless there is an `obstacle`."""

    steps: tuple[Step, ...]
    obstacle: TryAgain | Undeliverable | None = None


@frozen
class Crashed:
    """The gateway's own code, or a plug-in's, raised."""

    error: str


@frozen
class Interrupted:
    """The gateway is shutting down."""

    was_asked: bool = False


Event = Claimed | Spoke | Finished | Failed | Away | Stopped | Reconciled | Crashed | Interrupted


@frozen
class AskAgent:
    request: Request


@frozen
class Listen:
    """Wait until the agent's run is over, or for that long."""

    seconds: float


@frozen
class Show:
    answer: Answer
    complete: bool


@frozen
class Submit:
    """Freeze the answer, and hold the job for review."""

    answer: Answer


Command = AskAgent | Listen | Show | Submit | Answered | Relayed | Postponed | Ended
"""The last of a list gives the next event, unless it releases the job."""

Next = tuple[State, list[Command]]


def after(state: State, event: Event) -> Next:
    job = state.job
    match state.phase, event:
        case Phase.RELEASED, _:
            return state, []
        case _, Interrupted(was_asked):
            return _release(state, Postponed(0, pardon=not (was_asked and _follows_choice(job))))
        case Phase.DELIVERING, Crashed(error):
            return _release(state, Ended("failed", error))
        case Phase.EXCUSING, Reconciled() | Crashed():
            return _release(state, state.release)
        case _, Crashed(error):
            return _apologise(state, error)
        case Phase.CLAIMED, Claimed():
            return _begin(state)
        case Phase.ASKING, _:
            return _while_asking(state, event)
        case Phase.DELIVERING, Reconciled(obstacle=TryAgain(seconds, fault)):
            return _release(state, Postponed(seconds, fault))
        case Phase.DELIVERING, Reconciled(obstacle=Undeliverable(detail)):
            error_before = state.release.error if isinstance(state.release, Ended) else None
            return _release(state, Ended("failed", error_before or f"not delivered: {detail}"))
        case Phase.DELIVERING, Reconciled():
            return _release(state, state.release)
    raise ValueError(f"job {job.id} is {state.phase.name}, and cannot be {type(event).__name__}")


def _begin(state: State) -> Next:
    job = state.job
    if pausing.must_wait(job):
        return _release(
            state, Postponed(pausing.LOOK_SECONDS, pardon=True, was_unasked=not job.answer)
        )
    if job.answer is not None:
        return _deliver(state, job.answer, job.error, is_stopped=job.stop_requested)
    if job.request is None:
        return _apologise(state, job.error or "the job has no request")
    if job.stop_requested:
        return _stop(state, None)
    if _follows_choice(job) and job.strikes > 1:
        return _apologise(state, "it was cut off after a choice, so its outcome is unknown")
    if job.strikes > state.max_attempts:
        return _apologise(state, "the process ended during every attempt")
    listen = Listen(stream_pause_seconds(0))
    return evolve(state, phase=Phase.ASKING), [AskAgent(job.request), listen]


def _while_asking(state: State, event: Event) -> Next:
    job = state.job
    match event:
        case Spoke(answer):
            return state, [Show(answer, complete=False)]
        case Reconciled(steps, obstacle):
            wait = obstacle.after_seconds if isinstance(obstacle, TryAgain) else 0
            listen = Listen(max(stream_pause_seconds(len(steps)), wait))
            return evolve(state, job=evolve(job, steps=steps)), [listen]
        case Finished():
            return _finish(state, event)
        case Failed(error) | Away(detail=error, was_asked=True) if _follows_choice(job):
            return _apologise(state, error)
        case Away():
            return _wait(state, event)
        case Stopped(turn):
            return _stop(state, turn)
        case Failed(error, is_final) if is_final or job.strikes >= state.max_attempts:
            return _apologise(state, error)
        case Failed(error):
            return _release(state, Postponed(backoff.ATTEMPT.after(job.strikes), error))
    raise ValueError(f"job {job.id} is ASKING, and cannot be {type(event).__name__}")


def _finish(state: State, finished: Finished) -> Next:
    job, pause = state.job, finished.pause
    answer = evolve(finished.answer, hands_over=bool(pause) or pausing.rewrites_hand_over(job))
    said = _said(state, finished.turn, answer)
    told = review.hand_over(state.review, job, pause.note) if pause else []
    told += review.not_rewritten(state.review, job, answer)
    answered = Answered(answer, said, None, finished.state, finished.timers, pause)
    state, show = _deliver(state, answer, None, is_stopped=False)
    return state, [answered, *told, *show]


def _said(state: State, turn: Turn, answer: Answer) -> list[HistoryEntry]:
    return review.remembered(state.review, state.job, exchange(turn, answer))


def _wait(state: State, away: Away) -> Next:
    if away.patience_seconds <= 0:
        error = f"gave up after {away.waited_seconds:.0f} s: {away.detail}"
        return _apologise(state, error, may_have_acted=False)
    seconds = min(away.pause_seconds, away.patience_seconds)
    postponed = Postponed(seconds, away.detail, pardon=True, was_unasked=not away.was_asked)
    if away.waited_seconds + seconds < EXCUSE_AFTER_SECONDS:
        return _release(state, postponed)
    return evolve(state, phase=Phase.EXCUSING, release=postponed), [Show(EXCUSE, complete=False)]


def _stop(state: State, turn: Turn | None) -> Next:
    said = _said(state, turn, Answer(text=shown_text(state.job.steps))) if turn else []
    return _settle(state, Answered(Answer(), said), is_stopped=True)


def _follows_choice(job: Job) -> bool:
    return bool(job.request and job.request.choice)


def _apologise(state: State, error: str, *, may_have_acted: bool = True) -> Next:
    is_unknown = may_have_acted and _follows_choice(state.job)
    return _settle(state, Answered(UNKNOWN if is_unknown else APOLOGY, error=error))


def _settle(state: State, answered: Answered, *, is_stopped: bool = False) -> Next:
    state, show = _deliver(state, answered.answer, answered.error, is_stopped=is_stopped)
    return state, [answered, *show]


def _deliver(state: State, answer: Answer, error: str | None, *, is_stopped: bool) -> Next:
    # An error beside a real answer is a remark, such as the bounce of an earlier try.
    if error and not answer.has_content:
        ending = Ended("failed", error)
    else:
        ending = Ended("cancelled" if is_stopped and answer == Answer() else "done")
    match review.fate(state.review, state.job, answer, is_failure=ending.ending == "failed"):
        case "hold":
            return _release(state, Submit(answer))
        case "withhold":
            had_words = bool(answer.closing or answer.notices)
            return _release(state, evolve(ending, is_withheld=had_words))
    return evolve(state, phase=Phase.DELIVERING, release=ending), [Show(answer, complete=True)]


def _release(state: State, change: Postponed | Ended | Submit) -> Next:
    error = change.error if isinstance(change, Ended) and change.ending == "failed" else None
    told = review.failure(state.review, state.job, error) if error else []
    return evolve(state, phase=Phase.RELEASED), [*told, change]
