"""The rules at the top of queueing.py, on a queue that is a dict."""

from collections import Counter
from unittest.mock import patch

from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st

from tests.domain.jobs import REQUEST
from threadwise.domain.conversation import commands
from threadwise.domain.conversation.answer import MAX_CHARACTERS, Answer
from threadwise.domain.jobs import queueing
from threadwise.domain.jobs.queueing import Cause, plan, plan_send
from threadwise.domain.jobs.reads import UnansweredTurn, WaitingSend
from threadwise.domain.jobs.writes import CancelTurn, NewJob, StopTurn
from threadwise.domain.routing.effects import Ask, Reset, Say, Stop
from threadwise.domain.routing.targets import Destination, Fold

FULL = 3


class Lanes(dict):
    def open(self, lane):
        return [
            job for job in self.values() if job.lane == lane and job.state in ("ready", "queued")
        ]

    def length(self, lane, at_most):
        return min(len(self.open(lane)), at_most)

    def unanswered_turns(self, lane, also_of):
        turns = [job for job in self.open(lane) if job.kind == "turn"]
        return [UnansweredTurn(job.id, job.session, job.state == "ready") for job in turns]

    def timers(self, session):
        return []

    def untried_send(self, lane):
        for job in self.open(lane)[-1:]:
            return WaitingSend(job.id, job.session, job.answer, float(job.id), job.due_at)
        return None


SESSIONS = {"session": st.sampled_from("st"), "address": st.just({})}
ASKS = st.builds(
    Ask, **SESSIONS, request=st.just(REQUEST), notice_if_busy=st.sampled_from(["", "busy"])
)
EFFECTS = st.lists(
    st.one_of(
        ASKS,
        ASKS,
        st.builds(Say, **SESSIONS, text=st.just("help")),
        st.builds(Reset, **SESSIONS),
        st.builds(Stop, **SESSIONS),
    ),
    min_size=5,
    max_size=25,
)


def queued(effects, lanes=None):
    """The queue, and each effect's writes."""
    lanes, writes = Lanes() if lanes is None else lanes, []
    with patch.object(queueing, "MAX_WAITING", FULL):
        for number, effect in enumerate(effects):
            writes.append(plan(effect, Cause("a", "bot", str(number), now=number), lanes))
            for job in writes[-1]:
                if isinstance(job, NewJob):
                    lanes.setdefault(job.id, job)
    return lanes, writes


@given(EFFECTS)
def test_the_first_open_job_of_each_lane_is_ready_and_no_other(effects):
    lanes, _ = queued(effects)
    for lane in {job.lane for job in lanes.values()}:
        first, *rest = lanes.open(lane)
        assert (first.state, {job.state for job in rest} - {"queued"}) == ("ready", set())


@given(EFFECTS)
def test_turns_and_resets_share_their_sessions_lane_with_nothing_else(effects):
    places = {(job.lane, job.session, job.kind == "notice") for job in queued(effects)[0].values()}
    assert (
        len(places) == len({place[0] for place in places}) == len({place[1:] for place in places})
    )


@given(EFFECTS)
def test_every_turn_is_queued_or_recorded_as_failed_and_a_flood_gets_one_notice(effects):
    lanes, writes = queued(effects)
    ahead = Counter()
    for effect, (job, *more) in zip(effects, writes, strict=True):
        if isinstance(effect, Ask):
            is_full, waits = ahead[effect.session] >= FULL, ahead[effect.session] > 0
            assert (job.request, job.state == "failed", bool(job.error)) == (
                REQUEST,
                is_full,
                is_full,
            )
            told = commands.TOO_MANY if is_full else effect.notice_if_busy * waits
            assert [notice.answer.closing for notice in more] == [told] * bool(told)
        ahead[effect.session] += isinstance(effect, Ask | Reset)
    floods = [
        job.session for job in lanes.values() if job.answer == Answer(closing=commands.TOO_MANY)
    ]
    assert len(floods) == len(set(floods))


@given(EFFECTS)
def test_a_stop_ends_every_turn_of_its_session_and_says_what_it_did(effects):
    _, writes = queued(effects)
    turns = {"s": [], "t": []}
    for effect, (*before, last) in zip(effects, writes, strict=True):
        if isinstance(effect, Stop):
            assert before == turns[effect.session]
            assert last.answer.closing == (commands.STOPPED if before else commands.NOTHING_TO_STOP)
        elif isinstance(effect, Ask) and (turn := [*before, last][0]).state != "failed":
            turns[effect.session].append(
                (StopTurn if turn.state == "ready" else CancelTurn)(turn.id)
            )


@given(EFFECTS)
def test_a_cause_that_comes_twice_queues_no_turn_or_command_again(effects):
    lanes, _ = queued(effects)
    before = {job.id for job in lanes.values() if job.kind != "notice"}
    assert {job.id for job in queued(effects, lanes)[0].values() if job.kind != "notice"} == before


@given(
    st.lists(
        st.tuples(st.sampled_from("xy"), st.sampled_from([1, 1, MAX_CHARACTERS // 2])), max_size=8
    )
)
def test_folding_keeps_every_text_in_order_and_waits_no_longer_than_it_may(sends):
    lanes, wanted = Lanes(), {"x": [], "y": []}
    for number, (key, length) in enumerate(sends):
        to = Destination(address={}, session=key, fold=Fold(key, 12, 20))
        wanted[key].append(text := str(number) * length)
        job, earlier = plan_send(str(number * 5), "a", Answer(text=text), to, number * 5, lanes)
        lanes[job.id] = job
        assert job.folded_into == (earlier and earlier.id)
        assert (job.state == "done") == bool(earlier)
        if earlier:
            lanes[earlier.id] = evolve(
                lanes[earlier.id], answer=earlier.answer, due_at=earlier.due_at
            )
            assert earlier.due_at == min(number * 5 + 12, earlier.created_at + 20)
    for key, texts in wanted.items():
        assert [t for job in lanes.open(f"folds {key}") for t in job.answer.text.split()] == texts
