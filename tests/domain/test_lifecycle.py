"""Any sequence of events that a worker could feed, against the rules at the top of lifecycle.py."""

import pytest
from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st

from tests.domain.jobs import JOB, REQUEST, TURN
from threadwise.domain.conversation.answer import Answer
from threadwise.domain.conversation.turn import Choice
from threadwise.domain.delivery.layout import Part, PartKind
from threadwise.domain.delivery.reconcile import TryAgain, Undeliverable
from threadwise.domain.delivery.steps import Action, Delivered, Step, Unknown
from threadwise.domain.jobs.job import Answered, Ended, Postponed
from threadwise.domain.jobs.lifecycle import (
    APOLOGY,
    EXCUSE,
    UNKNOWN,
    AskAgent,
    Away,
    Claimed,
    Crashed,
    Failed,
    Finished,
    Interrupted,
    Listen,
    Phase,
    Reconciled,
    Show,
    Spoke,
    State,
    Stopped,
    after,
)

ATTEMPTS = 3
WHOLE = Answer(text="whole")


def streamed(outcome):
    part = Part(slot="text.0", kind=PartKind.CONTENT, text="who")
    return (Step(job_id="job", number=0, action=Action.POST, part=part, outcome=outcome),)


JOBS = st.builds(
    lambda stored, **fields: evolve(JOB, **stored, **fields),
    st.sampled_from(
        [
            *[{}] * 5,
            {"request": None, "answer": WHOLE},
            {"request": None, "answer": WHOLE, "error": "bounced: x"},
            {"request": None, "answer": APOLOGY, "error": "boom"},
            {"request": None, "error": "unreadable"},
        ]
    ),
    strikes=st.integers(1, ATTEMPTS + 1),
    stop_requested=st.sampled_from([False, False, False, True]),
)
AWAY = [
    Away(detail="503", pause_seconds=1, waited_seconds=0),
    Away(detail="503", pause_seconds=4, waited_seconds=3, patience_seconds=2),
    Away(detail="503", pause_seconds=1, waited_seconds=9, patience_seconds=0),
]
REPLIES = {
    Listen: [*[Spoke(Answer(text="who"))] * 3, Finished(TURN, WHOLE), Failed("boom"), Failed("bad", True), Stopped(TURN), Stopped(None), *AWAY],
    Show: [
        *[Reconciled(streamed(Delivered("m")))] * 3,
        Reconciled(streamed(Unknown("lost")), TryAgain(30, "lost")),
        Reconciled((), Undeliverable("refused")),
    ],
}  # fmt: skip


@st.composite
def lives(draw):
    """The job, its events, and all that the lifecycle asked for."""
    job = draw(JOBS)
    state, events, commands = State(job, ATTEMPTS), [Claimed()], []
    while True:
        state, more = after(state, events[-1])
        commands += more
        if state.phase is Phase.RELEASED:
            assert after(state, Interrupted()) == (state, [])
            return job, events, commands
        possible = [*REPLIES[type(more[-1])] * 2, Crashed("bug"), Interrupted()]
        events.append(Interrupted() if len(events) > 20 else draw(st.sampled_from(possible)))


def only(kind, things):
    return [thing for thing in things if isinstance(thing, kind)]


@given(lives())
def test_a_job_is_released_once_and_last(life):
    _, _, commands = life
    assert only(Postponed | Ended, commands) == commands[-1:]


@given(lives())
def test_the_agent_is_asked_only_without_an_answer_and_within_the_attempts(life):
    job, _, commands = life
    is_wanted = job.request and not job.stop_requested and job.strikes <= ATTEMPTS
    assert len(only(AskAgent, commands)) == bool(is_wanted)


@given(lives())
def test_only_a_stored_answer_is_shown_as_final(life):
    job, _, commands = life
    stored = job.answer
    for command in commands:
        if isinstance(command, Answered):
            assert stored is None
            stored = command.answer
        elif isinstance(command, Show):
            assert command.complete == (stored is not None)
            assert stored in (None, command.answer)


@given(lives())
def test_the_history_gets_a_whole_answer_or_what_was_shown(life):
    _, events, commands = life
    said = [e.text for a in only(Answered, commands) for e in a.said if e.role == "assistant"]
    is_shown = [e.steps for e in only(Reconciled, events[: index_of(Stopped, events)])][-1:] == [
        streamed(Delivered("m"))
    ]
    assert said == (
        ["whole"] if only(Finished, events) else ["who"] * (Stopped(TURN) in events and is_shown)
    )


def index_of(kind, events):
    return next((n for n, event in enumerate(events) if isinstance(event, kind)), 0)


@given(lives())
def test_a_job_fails_exactly_if_it_apologised_or_could_not_be_delivered(life):
    job, events, commands = life
    for ended in only(Ended, commands):
        apologised = APOLOGY in [job.answer, *(a.answer for a in only(Answered, commands))]
        is_stuck = isinstance(events[-1], Crashed) or events[-1].obstacle is not None
        assert (ended.ending == "failed") == (apologised or is_stuck) == bool(ended.error)


@given(lives())
def test_only_a_shutdown_or_an_absence_is_pardoned_and_only_a_passing_failure_is_tried_again(life):
    job, events, commands = life
    for postponed in only(Postponed, commands):
        assert postponed.pardon == (
            isinstance(events[-1], Interrupted)
            or any(away.patience_seconds for away in only(Away, events))
        )
    for failure in only(Failed, events):
        is_retried = commands[-1] == Postponed(2 ** (job.strikes - 1), failure.error)
        assert is_retried == (not failure.is_final and job.strikes < ATTEMPTS)


@given(lives())
def test_an_absence_is_waited_out_and_excused_unless_it_is_short(life):
    _, events, commands = life
    assert (Show(EXCUSE, complete=False) in commands) == (AWAY[1] in events)
    for away in only(Away, events):
        assert bool(only(Answered, commands)) == (away.patience_seconds == 0)
        if away.patience_seconds and Interrupted() not in events:
            assert commands[-1].seconds == min(away.pause_seconds, away.patience_seconds)


@given(st.sampled_from([Choice(option="yes", by="bo"), Choice()]), st.data())
def test_a_turn_after_a_choice_reaches_the_agent_once_over_all_its_claims(choice, data):
    """A claim that ends with its process, as None, leaves the store as it was."""
    job = evolve(JOB, request=evolve(REQUEST, trigger="choice", choice=choice))
    harmless = [AWAY[0], Interrupted()]
    reaching = [Failed("boom"), evolve(AWAY[0], was_asked=True), Interrupted(True), Crashed("bug"), None]  # fmt: skip
    finished, events = Finished(TURN, WHOLE), []
    while True:
        state, commands = after(State(job, ATTEMPTS), Claimed())
        if only(AskAgent, commands):
            assert all(event in harmless for event in events)
            possible = [*harmless * 2 * (len(events) < 5), *reaching, finished, AWAY[2]]
            events.append(event := data.draw(st.sampled_from(possible)))
            commands = after(state, event)[1] if event else [Postponed(0)]
        if answered := only(Answered, commands):
            break
        job = evolve(job, strikes=job.strikes + 1 - commands[-1].pardon)
    last = events[-1]
    assert answered[0].answer == (
        WHOLE if last is finished else UNKNOWN if last in reaching else APOLOGY
    )
    assert last not in harmless


def test_streaming_waits_as_long_as_the_server_asks():
    state, _ = after(State(JOB, ATTEMPTS), Claimed())
    assert after(state, Reconciled((), TryAgain(30, None)))[1] == [Listen(30)]


def test_an_event_that_cannot_happen_is_refused():
    with pytest.raises(ValueError, match="CLAIMED, and cannot be Finished"):
        after(State(JOB, ATTEMPTS), Finished(TURN, WHOLE))
