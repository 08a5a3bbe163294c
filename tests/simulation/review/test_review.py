"""Nothing leaves unreviewed, and the simulation notices when something does."""

import re

import pytest

from tests.simulation.review import bugs
from tests.simulation.review.world import ReviewWorld
from tests.simulation.world import complaint, simulate

SEEDS = 21


def test_the_promises_hold():
    worlds = [simulate(seed, ReviewWorld) for seed in range(SEEDS)]
    assert sum(len(world.replies) for world in worlds) > 100
    assert sum(len(world.by_hand) for world in worlds) > 10
    assert sum(world.journal.count("paused") for world in worlds) > 20


def test_a_seed_replays():
    first, second = ([*map(str, simulate(7, ReviewWorld).accounts)] for _ in range(2))
    assert first == second


def rare(*bug):
    return pytest.param(*bug, marks=pytest.mark.slow)


BUGS = [
    (bugs.notices_are_not_withheld, "left unreviewed", "drafts"),
    (bugs.a_timers_answer_is_not_held, "left unreviewed", "chat"),
    rare(bugs.the_envelope_is_not_frozen, "not what was shown", "chat"),
    (bugs.files_are_not_shown, "not what was shown", "chat"),
    (bugs.anyone_may_review, "no reviewer who had seen|did not decide", "chat"),
    (bugs.a_superseded_draft_is_freed, "left unreviewed", "chat"),
    (bugs.an_approval_frees_nothing, "approved and never left", "chat"),
    (bugs.a_correction_starts_no_turn, "had 0 turns", "chat"),
    (bugs.a_draft_enters_the_history, "what was not sent", "drafts"),
    (bugs.a_correction_enters_the_history, "a reviewer's words", "chat"),
    (bugs.an_approved_mail_is_forgotten, "history is not what was sent", "chat"),
    (bugs.a_mail_sent_by_hand_is_forgotten, "history is not what was sent", "drafts"),
    (bugs.a_pause_holds_up_no_job, "turn began in a pause", "chat"),
    rare(bugs.an_approved_draft_does_not_wait, "answer left in a pause", "chat"),
    rare(bugs.a_running_timers_turn_goes_on, "answer left in a pause", "drafts"),
    rare(bugs.a_pause_counts_as_a_stop, "(withdrawn|paused) without cause", "drafts"),
    rare(bugs.a_stopped_turns_message_is_dropped, "what was said is lost", "drafts"),
    (bugs.nothing_is_kept_in_a_pause, "what was said is lost", "drafts"),
]


@pytest.mark.parametrize(("bug", "symptom", "mode"), BUGS)
def test_a_plausible_bug_is_caught(monkeypatch, bug, symptom, mode):
    bug(monkeypatch)
    setting = {"kind": ReviewWorld, "mode": mode, "machine_faults": 0, "slow_chance": 0}
    assert any(re.search(symptom, complaint(seed, setting)) for seed in range(300))
