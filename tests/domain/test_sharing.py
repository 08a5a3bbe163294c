"""The rules at the top of sharing.py, for any offers."""

from collections import Counter
from math import inf

import pytest
from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st

from threadwise.domain.jobs.sharing import (
    SMALL_FILES_BYTES,
    Offer,
    Shares,
    choose,
    holding,
    worth_the_risk,
)

MIB = SMALL_FILES_BYTES
SHARES = Shares(agents=3, file_bytes=10 * MIB, attempts=3)


def offers(**fields):
    plain = {"id": st.just(""), "account": st.sampled_from("ab"), "sender": st.sampled_from("xyz")}
    lists = st.lists(st.builds(Offer, **plain | fields), min_size=3, max_size=30)
    return lists.map(lambda found: [evolve(each, id=str(n)) for n, each in enumerate(found)])


def in_two_claims(offered):
    """What the first claim took is held at the second."""
    held = choose(offered[::2], [], [], SHARES, 0)
    return [*held.values(), *choose(offered[1::2], held.values(), [], SHARES, 1).values()]


@given(
    offers(
        file_bytes=st.sampled_from([0, MIB, 4 * MIB, 25 * MIB]),
        was_cut_off=st.booleans(),
        strikes=st.integers(1, 2),
    )
)
def test_no_limit_is_passed(offered):
    taken = in_two_claims(offered)
    assert sum(each.wants_agent for each in taken) <= 3
    assert sum(each.alone_until is not None for each in taken) <= 1
    for account in "ab":
        large = [
            each.file_bytes for each in taken if each.account == account and each.file_bytes > MIB
        ]
        assert len(large) == 1 or sum(large) <= 10 * MIB


@given(offers())
def test_nothing_waits_that_there_is_room_for(offered):
    taken = in_two_claims(offered)
    workers = Counter(each.account for each in taken)
    assert max(workers.values()) <= SHARES.workers
    if max(workers.values()) < SHARES.workers:
        turns = sum(each.needs_agent for each in offered)
        assert len(taken) == len(offered) - turns + min(turns, 3)


@given(offers(needs_agent=st.just(True), account=st.just("a")))
def test_no_sender_gets_a_second_turn_before_another_has_a_first(offered):
    chosen = choose(offered, [], [], SHARES, 0)
    firsts = {each.sender: each.id for each in reversed(offered)}
    assert set(firsts.values()) <= chosen.keys()


def test_a_suspects_head_start_ends_but_a_last_attempt_stays_alone():
    first, last = (
        Offer(
            id=str(strikes),
            account="a",
            sender="x",
            needs_agent=True,
            was_cut_off=True,
            strikes=strikes,
        )
        for strikes in (1, 2)
    )
    (early,), (alone,) = (choose([offer], [], [], SHARES, 0).values() for offer in (first, last))
    assert alone.alone_until == inf
    assert [list(choose([last, first], [early], [], SHARES, now)) for now in (4, 5)] == [[], ["1"]]
    assert not choose([first], [alone], [], SHARES, 10**6)


LAST = Offer(id="last", account="a", sender="x", needs_agent=True, was_cut_off=True, strikes=2)
FAILED_TWICE = evolve(LAST, was_cut_off=False)
NEW = evolve(FAILED_TWICE, id="new", strikes=0)


@pytest.mark.parametrize(
    ("offered", "served", "uptime", "sees_all_work", "kept"),
    [
        ([LAST, NEW], [], 59, True, [NEW]),
        ([LAST, NEW], [], 60, True, [LAST, NEW]),
        ([LAST], [], 0, True, [LAST]),
        ([LAST], [], 0, False, []),
        ([LAST], [NEW], 0, True, []),
        ([FAILED_TWICE], [NEW], 0, True, [FAILED_TWICE]),
        ([FAILED_TWICE], [LAST], 0, True, []),
    ],
)
def test_after_a_crash_last_attempts_wait_for_a_steady_gateway(
    offered, served, uptime, sees_all_work, kept
):
    held = [holding(offer, SHARES, 0) for offer in served]
    assert worth_the_risk(offered, held, SHARES, uptime, sees_all_work=sees_all_work) == kept


def test_a_first_attempt_an_apology_and_a_delivery_never_wait():
    offered = [NEW, evolve(LAST, strikes=1), evolve(LAST, strikes=0, needs_agent=False)]
    only_once = evolve(SHARES, attempts=1)
    assert worth_the_risk(offered, [], only_once, 0, sees_all_work=False) == offered
    delivery = [evolve(LAST, needs_agent=False)]
    assert worth_the_risk(delivery, [], SHARES, 0, sees_all_work=False) == delivery
