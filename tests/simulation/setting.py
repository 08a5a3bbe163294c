"""What a seed's world is like. A test may fix any of it, to meet a rare case more often."""

from attrs import frozen

from tests.simulation.people import burst
from tests.simulation.troubles import TROUBLES, files_away


@frozen(kw_only=True)
class Setting:
    troubles: tuple
    gateways: int
    is_shared: bool
    """Whether the store is one for several gateways, as PostgreSQL is."""
    slow_chance: float
    """That a gateway's commits are slow for good."""
    outage_chance: float
    machine_faults: int
    busiest: str
    paces_matrix: bool
    names_retry_after: bool
    away_wait_seconds: float
    gather_seconds: float


def draw(seed, random, fixed):
    """The troubles take turns, and some seeds have a second."""
    second = random.sample(TROUBLES, random.random() < 0.3)
    troubles = fixed.get("troubles", [TROUBLES[seed % len(TROUBLES)], *second])
    is_shared = fixed.get("is_shared", random.random() < 0.6)
    is_impatient = files_away not in troubles and random.random() < 0.3
    drawn = {
        "gateways": random.choice([1, 2, 2, 3]) if is_shared else 1,
        "is_shared": is_shared,
        "slow_chance": 0.15 * is_shared,
        "outage_chance": random.choice([0.003, 0.01, 0.04]),
        "machine_faults": random.randrange(8),
        "busiest": random.choice(["matrix", "mattermost", "email"]),
        "paces_matrix": random.random() < 0.5,
        "names_retry_after": random.random() < 0.6,
        "away_wait_seconds": 25 if is_impatient else 3600,
        "gather_seconds": 1.5 if burst in troubles or random.random() < 0.4 else 0,
    }
    return Setting(**drawn | fixed | {"troubles": tuple(dict.fromkeys(troubles))})
