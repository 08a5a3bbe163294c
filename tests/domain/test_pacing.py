import pytest
from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st

from threadwise.domain.conversation.answer import Answer
from threadwise.domain.delivery.layout import ChatLayout, RateLimit
from threadwise.domain.delivery.pacing import Pace
from threadwise.domain.delivery.reconcile import (
    after_try,
    brought_up_to_date,
    next_step,
    steps_to_finish,
)
from threadwise.domain.delivery.steps import Action, Delivered, NotSent, Unknown
from threadwise.domain.matrix.policy import MatrixPolicy
from threadwise.domain.matrix.rules import MatrixRules

SYNAPSE = RateLimit(burst=10, per_second=0.2)
CHAT = ChatLayout(max_characters=64)
WAIT = NotSent("rate limit", 5)


def first_step(**answer):
    return next_step("job", Answer(**answer), CHAT, [], complete=False)


POST = first_step(text="half")
EDIT = evolve(POST, action=Action.EDIT)


def updates(pace, step, now, limit=SYNAPSE):
    """How many go at once."""
    count = 0
    while pace.allows_update(step, limit, now):
        pace, count = pace.spending(limit, now), count + 1
    return count


@given(st.integers(1, 10), st.lists(st.floats(0, 10)))
def test_whenever_the_turns_end_the_server_takes_their_last_steps(turns, pauses):
    pace, now, left = Pace(), 0, 10
    for pause in pauses:
        now, left = now + pause, min(left + pause * 0.2, 10)
        for turn in range(turns):
            pace = pace.needing(str(turn), 1, now)
        while pace.allows_update(POST, SYNAPSE, now):
            pace, left = pace.spending(SYNAPSE, now), left - 1
        assert left >= turns


def test_first_words_go_before_edits_and_turns_that_ended_or_fell_silent_need_nothing():
    pace = Pace().needing("a", 1, 0).needing("b", 3, 0)
    assert (updates(pace, POST, 0), updates(pace, EDIT, 0)) == (4, 3)
    assert updates(pace.needing("b", 0, 0), POST, 0) == 7
    assert updates(pace, POST, 16) == 8


def test_only_a_request_to_wait_empties_the_model():
    assert updates(Pace().after(NotSent("no connection"), SYNAPSE, 0), POST, 0) == 8
    pace = Pace().after(WAIT, SYNAPSE, 100)
    assert [updates(pace, POST, now) for now in (0, 100, 115, 1000)] == [0, 0, 1, 8]


def test_a_small_burst_that_refills_quickly_still_streams():
    assert updates(Pace().needing("a", 1, 0), EDIT, 0, RateLimit(burst=3, per_second=2)) == 3


def test_a_growing_answer_needs_a_step_for_each_message_that_is_behind():
    shown = [after_try(POST, Delivered("1"))]
    assert steps_to_finish(Answer(text="half"), CHAT, shown) == 1
    assert steps_to_finish(Answer(text="half " * 30, notices=("busy",)), CHAT, shown) == 4


def test_turns_that_wait_for_the_agent_do_not_keep_each_other_from_saying_so():
    assert steps_to_finish(Answer(meanwhile="delayed"), CHAT, []) == 0


def test_matrix_states_its_limit_unless_it_is_lifted():
    def limit(**settings):
        return MatrixRules(MatrixPolicy(allow="*", **settings), "@bot:hs").layout.rate_limit

    assert (limit(), limit(rate_limit_per_second=0)) == (SYNAPSE, None)


@pytest.mark.parametrize(
    ("outcomes", "fresh", "text"),
    [
        ([WAIT, WAIT], first_step(text="whole"), "whole"),
        ([Unknown("lost"), WAIT], first_step(text="whole"), "half"),
        ([evolve(WAIT, progress={"sent": 1})], first_step(text="whole"), "half"),
        ([WAIT], first_step(text="whole", notices=("busy",)), "half"),
        ([WAIT], None, "half"),
    ],
)
def test_only_a_step_that_was_certainly_not_sent_takes_a_newer_text(outcomes, fresh, text):
    step = POST
    for outcome in outcomes:
        step = after_try(step, outcome)
    updated = brought_up_to_date(step, fresh)
    assert (updated.key, updated.part.text) == (POST.key, text)
