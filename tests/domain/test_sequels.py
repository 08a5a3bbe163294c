"""The rules at the top of sequels.py, on timers that are a dict."""

from unittest.mock import patch

import pytest
from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st

from tests.domain.jobs import JOB, REQUEST
from threadwise.domain.conversation.answer import BadOutput
from threadwise.domain.conversation.turn import Choice, File
from threadwise.domain.conversation.wishes import MAX_PENDING, Later, Question, Wishes
from threadwise.domain.jobs import sequels
from threadwise.domain.jobs.reads import QuestionPost, StoredTimer
from threadwise.domain.jobs.sequels import HOUR, MAX_IN_A_ROW, Decider
from threadwise.domain.jobs.writes import CloseQuestion, DelayTimer, EndTimer, NewJob
from threadwise.domain.routing.effects import Choose

BO = evolve(REQUEST.message, id="answer", sender="bo", sender_name="Bo", text="1")
OUTCOMES = {"decided": "Bo chose **yes**.", "expired": "Expired", "withdrawn": "Withdrawn."}


class Timers(dict):
    def __init__(self, ahead=0):
        self.ahead, self.fired, self.written = ahead, [], []

    timer = dict.get

    def length(self, lane, at_most):
        return min(self.ahead, at_most)

    def is_paused(self, session):
        return False

    def fired_since(self, session, since):
        return [at for at in self.fired if at > since]

    def add(self, timer, post=None):
        self[timer.id] = StoredTimer(
            id=timer.id, session="s", address=timer.address, request=timer.request, post=post
        )

    def write(self, writes, now):
        self.written += writes
        for ended in (each for each in writes if isinstance(each, EndTimer)):
            del self[ended.id]
            self.fired += [now] * ended.has_fired

    def jobs(self, kind):
        return [each for each in self.written if isinstance(each, NewJob) and each.kind == kind]


@given(st.lists(st.sampled_from(list(OUTCOMES)), min_size=1), st.booleans(), st.integers(0, 2))
def test_a_question_closes_once_and_a_turn_follows_unless_it_is_withdrawn(events, is_shown, ahead):
    asked = evolve(REQUEST, timers_in_a_row=3, gather_seconds=1)
    text, expiry = sequels.pose(Question("Sure?", data=7), [], JOB, asked, {}, ("c", "t"))
    timers = Timers(ahead)
    timers.add(expiry, QuestionPost("post", text, has_options=True) if is_shown else None)
    for number, event in enumerate(events):
        if event == "decided":
            choose = Choose(question_id=expiry.id, option="yes", message=BO, at=0)
            timers.write(sequels.decide(choose, str(number), 0, timers), 0)
        elif timer := timers.get(expiry.id):
            is_due = event == "expired"
            timers.write(
                sequels.fire(timer, 0, timers) if is_due else sequels.withdraw(timer, 0), 0
            )
    first, revisions = events[0], [job.answer.revision for job in timers.jobs("notice")]
    assert [each.closing for each in timers.written if isinstance(each, CloseQuestion)] == [first]
    assert [OUTCOMES[first] in revision.text for revision in revisions] == [True] * is_shown
    assert [(job.request.choice, job.request.timers_in_a_row) for job in timers.jobs("turn")] == {
        "decided": [(Choice(option="yes", by="bo", by_name="Bo", data=7), 0)],
        "expired": [(Choice(data=7), 4)],
        "withdrawn": [],
    }[first]
    for turn in timers.jobs("turn"):
        assert (turn.state, turn.request.gather_seconds) == ("queued" if ahead else "ready", 0)


@given(st.lists(st.sampled_from([Decider("bo", "@bo"), Decider("*")]), unique=True))
def test_a_question_is_for_those_named_or_else_for_who_wrote(deciders):
    text, expiry = sequels.pose(Question("Sure?"), deciders, JOB, REQUEST, {}, ("c", "t"))
    assert list(expiry.question.who) == ([each.id for each in deciders] or ["ann"])
    assert ("@bo" in text) == (Decider("bo", "@bo") in deciders)


@given(st.lists(st.integers(0, HOUR), min_size=1, max_size=12))
def test_every_timer_fires_once_and_late_only_to_keep_the_hourly_limit(seconds):
    request = evolve(REQUEST, message=evolve(REQUEST.message, files=(File("a", b""),)))
    wishes = Wishes(timers=tuple(Later(each, str(number)) for number, each in enumerate(seconds)))
    timers, due = Timers(), {}
    for timer in sequels.timers_for(wishes, JOB, request, {}):
        timers.add(timer)
        due[timer.id] = timer.seconds
    with patch.object(sequels, "MAX_PER_HOUR", 3):
        while timers:
            timer = timers[min(timers, key=due.get)]
            now = due[timer.id]
            is_full = len(timers.fired_since("s", now - HOUR)) >= 3
            timers.write(writes := sequels.fire(timer, now, timers), now)
            assert isinstance(writes[0], DelayTimer) == is_full
            if is_full:
                assert now < writes[0].until <= timers.fired[-3] + HOUR + 1
                due[timer.id] = writes[0].until
    turns = {job.id: job.request for job in timers.jobs("turn")}.values()
    assert sorted(int(each.message.text) for each in turns) == list(range(len(seconds)))
    assert {(each.trigger, each.message.files) for each in turns} == {("timer", ())}


@given(
    st.integers(MAX_PENDING - 3, MAX_PENDING),
    st.integers(MAX_IN_A_ROW - 1, MAX_IN_A_ROW),
    st.integers(0, 2),
    st.sampled_from([None, Question("Sure?")]),
)
def test_a_wish_beyond_a_limit_is_refused_by_name(pending, in_a_row, count, question):
    wishes = Wishes(question=question, timers=(Later(1, ""),) * count)
    job, request = evolve(JOB, pending=pending), evolve(REQUEST, timers_in_a_row=in_a_row)
    wanted = count + bool(question)
    is_too_many = pending + wanted > MAX_PENDING
    if is_too_many or (wanted and in_a_row == MAX_IN_A_ROW):
        with pytest.raises(BadOutput, match="more than 100" if is_too_many else "in a row"):
            sequels.timers_for(wishes, job, request, {})
    else:
        assert len(sequels.timers_for(wishes, job, request, {})) == count
