import pytest

from tests.simulation.world import simulate

SEEDS = 84


@pytest.mark.parametrize("first", range(0, SEEDS, 28))
def test_the_promises_hold(first):
    assert sum(len(simulate(seed).runs) for seed in range(first, first + 28)) > 200


def test_a_seed_replays():
    first, second = ([str(account) for account in simulate(7).accounts] for _ in range(2))
    assert first == second
