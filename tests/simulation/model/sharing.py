"""Nobody is held up by another account's trouble, or another sender's flood."""

from collections import Counter

from tests.simulation.machines import CONCURRENT_TURNS
from tests.simulation.model.turns import STORE_PAUSE_SECONDS

BEGUN_WITHIN_SECONDS = 8
_LOGIN_PAUSE_SECONDS = 15
_SETTLING_SECONDS = 3


def no_needless_delay(world, model):
    """No job stays due for long while some gateway is well, and has room for it."""
    for response in model.responses:
        if response.has_started and response.kind != "send":  # which may wait to be folded
            for machine in world.all_machines:
                _not_idle(world, machine, response, response.due_at, response.begun_at)
        for claim in model.claims[response.job]:
            if claim.call:
                _not_idle(world, claim.machine, response, claim.at, claim.call.began_at)


def _not_idle(world, machine, response, start, end):
    if end - start < BEGUN_WITHIN_SECONDS:
        return
    idle_seconds = 0
    for half_seconds in range(int(2 * (end - start))):
        could_begin = _could_begin(world, machine, response, start + half_seconds / 2)
        idle_seconds = idle_seconds + 0.5 if could_begin else 0
        assert idle_seconds < BEGUN_WITHIN_SECONDS, f"{response} was held up"


def _could_begin(world, machine, response, now):
    before = now - _SETTLING_SECONDS
    if (
        machine.started_at > before
        or machine.was_disturbed(before, now)
        or machine.disconnections[response.account].touch(
            before, now, lingering=_LOGIN_PAUSE_SECONDS
        )
        or world.store_away.touch(before, now, lingering=STORE_PAUSE_SECONDS)
        or world.hangs[response.account].touch(before, now)
    ):
        return False
    calls = (call for call in (*world.runs, *world.refusals) if call.machine is machine)
    at_work = sum(call.began_at <= now < call.ended_at for call in calls)
    return response.kind != "turn" or at_work < CONCURRENT_TURNS


def newcomers_go_first(model):
    """While a sender's only turn is due, a gateway begins at most one of each other sender's."""
    turns = [each for each in model.responses if each.kind == "turn"]
    # A notice for a sender counts as a turn of theirs.
    counts = Counter((each.account, each.act.post.sender) for each in model.responses if each.act)
    for turn in turns:
        if counts[turn.account, turn.act.post.sender] > 1 or turn.begun_at is None:
            continue
        overtakers = Counter(
            (claim.machine, other.act.post.sender)
            for other in turns
            if other.account == turn.account
            for claim in model.claims[other.job]
            if turn.due_at < claim.at < turn.begun_at
            and claim.at not in claim.machine.lost_receipts
        )
        assert max(overtakers.values(), default=0) <= 1, f"{turn} was overtaken"
