"""The simulation notices when the gateway is wrong."""

import re

import pytest

from tests.simulation import bugs
from tests.simulation.people import burst, second_thoughts
from tests.simulation.troubles import (
    agent_away,
    answered_while_down,
    crashes_at_the_news,
    cut_off_after_a_choice,
    deadly_message,
    files_away,
    flood,
    login_refused,
    questions_asked,
    server_hangs,
    store_away,
    takeover,
)
from tests.simulation.world import complaint


def calm(*troubles, **more):
    """No machine fails, and so nothing else is blamed."""
    gathers = {"gather_seconds": 1.5 if burst in troubles else 0}
    return {"troubles": troubles, "machine_faults": 0, "slow_chance": 0} | gathers | more


SEVERAL = {"is_shared": True, "gateways": 2}
ALONE = {"is_shared": False}
LOSSY = {"is_shared": True, "gateways": 1, "outage_chance": 0.1}

# Each with a world in which many seeds catch it.
BUGS = [
    (bugs.keys_that_change, "twice|shows something else", calm()),
    (bugs.no_look_before_a_resend, "twice|shows something else", calm(server_hangs)),
    (bugs.cursor_before_messages, "a message was lost", calm(crashes_at_the_news, **ALONE)),
    (
        bugs.no_fencing,
        "twice|something else|out of order|ending|whole answer",
        calm(takeover, **SEVERAL),
    ),
    (bugs.a_lane_for_each_message, "out of order", calm(second_thoughts)),
    (bugs.a_reply_as_the_root, "another thread|wrong context", calm(busiest="mattermost")),
    (bugs.unvetted_context, "stranger", calm(second_thoughts)),
    (bugs.every_chunk_quotes, "wrong genuine reply", calm(busiest="matrix")),
    (bugs.never_a_genuine_reply, "wrong genuine reply", calm(busiest="matrix")),
    (bugs.a_step_is_decided_again, "wrong genuine reply", calm(busiest="matrix", **LOSSY)),
    (bugs.a_step_is_decided_again, "wrong headers", calm(busiest="email", **LOSSY)),
    (bugs.a_slow_commit_is_repeated_for_ever, "no progress", calm(slow_chance=1, **SEVERAL)),
    (bugs.a_stopped_turn_remembers_all_it_said, "never shown|wrong history", calm(second_thoughts)),
    (bugs.a_key_covers_only_the_same_text, "one key gave two ids", calm()),
    (bugs.mails_never_fold, "folded", calm(busiest="email")),
    (bugs.a_reset_forgets_nothing, "wrong history", calm(second_thoughts)),
    (bugs.a_stop_leaves_the_agent_running, "ignored !stop", calm(second_thoughts)),
    (bugs.edits_change_nothing, "wrong (history|context)", calm(second_thoughts)),
    (bugs.a_deleted_message_is_answered, "was withdrawn", calm(second_thoughts)),
    (bugs.attachments_are_not_fetched, "wrong files", calm(busiest="mattermost")),
    (bugs.a_file_is_mailed_again, "on email shows something else", calm(busiest="email")),
    (bugs.one_fault_fails_its_whole_group, "was not found|a gateway ended|without cause", calm()),
    (bugs.being_away_uses_an_attempt, "failed without cause", calm(agent_away)),
    (bugs.no_patience, "failed without cause", calm(agent_away)),
    (
        bugs.retry_after_holds_only_for_its_turn,
        "Retry-After",
        calm(agent_away, names_retry_after=True),
    ),
    (bugs.a_delay_is_told_at_every_probe, "told of its delay twice", calm(agent_away)),
    (bugs.a_delay_is_never_told, "did not tell", calm(agent_away)),
    (bugs.a_delay_is_told_by_mail, "on email", calm(agent_away)),
    (bugs.no_wait_for_files, "wrong files", calm(files_away)),
    (bugs.a_passing_refusal_turns_the_account_off, "held up|no progress", calm(login_refused)),
    (bugs.delivery_keeps_the_place_with_the_agent, "held up", calm(server_hangs, **ALONE)),
    (bugs.all_accounts_share_the_workers, "held up", calm(server_hangs, **ALONE)),
    (bugs.leases_run_out_in_an_outage, "was taken from", calm(store_away, **SEVERAL)),
    (bugs.suspects_run_together, "another's message", calm(deadly_message, **ALONE)),
    (bugs.the_oldest_goes_first, "overtaken", calm(flood, **ALONE)),
    (bugs.a_decided_question_stays_open, "decided twice", calm(questions_asked)),
    (bugs.anyone_may_decide, "turn was queued that nothing", calm(questions_asked)),
    (
        bugs.an_answer_counts_by_when_it_is_read,
        "wrong choice|unread|never queued|something else|nothing called",
        calm(answered_while_down),
    ),
    (bugs.questions_expire_before_the_news_is_read, "answer unread", calm(answered_while_down)),
    (bugs.nothing_is_withdrawn, "went off after it was closed", calm(questions_asked)),
    (bugs.a_questions_post_is_not_revised, "shows something else", calm(questions_asked)),
    (
        bugs.a_turn_after_a_choice_is_like_any_other,
        "choice ran twice",
        calm(cut_off_after_a_choice),
    ),
    (bugs.a_timer_ends_only_after_a_second_turn, "fired twice", calm(questions_asked)),
    (bugs.state_is_stored_as_it_is_yielded, "wrong state", calm(takeover, **SEVERAL)),
    (bugs.anyones_lines_are_gathered, "merged with another person", calm(burst)),
    (bugs.a_command_in_a_burst_is_one_of_its_lines, "was queued that nothing", calm(burst)),
    (bugs.a_burst_keeps_only_its_last_line, "wrong message", calm(burst)),
    (bugs.a_burst_goes_with_its_last_line, "out of order|never ended", calm(burst)),
]


# They test the simulation and not the gateway, so `make test` has only one in eight.
CASES = [
    pytest.param(*case, id=case[0].__name__, marks=[pytest.mark.slow] if number % 8 else [])
    for number, case in enumerate(BUGS)
]


@pytest.mark.parametrize(("bug", "symptom", "setting"), CASES)
def test_a_plausible_bug_is_caught(monkeypatch, bug, symptom, setting):
    """No seed is named: a change to the gateway's timing changes what each one plays."""
    bug(monkeypatch)
    assert any(re.search(symptom, complaint(seed, setting)) for seed in range(100))
