"""When a turn may wait, and what the person is told: docs/agents.md."""

from itertools import combinations, takewhile

from tests.simulation.troubles import agent_away, files_away

TOLD_AFTER_SECONDS = 5


def check(world, turn, claims):
    for claim in claims:
        _retry_after_is_honoured(world, turn, claim)
        if claim.is_a_wait:
            assert _has_cause_to_wait(world, turn, claim), f"{turn} waited without cause"
    turn.may_tell_of_delay = any(
        not claim.run and _has_cause_to_wait(world, turn, claim) for claim in claims
    )
    turn.must_tell_of_delay = _must_tell(world.setting, turn, claims)


def _must_tell(setting, turn, claims):
    if turn.account == "matrix" and setting.paces_matrix:
        return False  # the notice yields to answers
    if {agent_away, files_away} <= {*setting.troubles}:
        return False  # the two kinds of wait are timed apart
    # A run may leave a message that has to be repeated first.
    waits = [claim for claim in takewhile(lambda claim: not claim.run, claims) if claim.is_a_wait]
    return any(
        later.machine is first.machine and later.at - first.until >= TOLD_AFTER_SECONDS
        for first, later in combinations(waits, 2)
    )


def has_lost_patience(world, claims):
    """Each gateway counts for itself, from when the turn first had to wait there."""
    last = claims[-1]
    return not last.run and any(
        claim.machine is last.machine
        and last.until - claim.at >= world.setting.away_wait_seconds
        and not claim.run
        and _refusals_before(world, claim)
        for claim in claims
    )


def _has_cause_to_wait(world, turn, claim):
    lacked_files = world.files_away[turn.account].touch(claim.at, claim.until)
    return lacked_files or bool(_refusals_before(world, claim))


def _refusals_before(world, claim):
    return [r for r in world.refusals if r.machine is claim.machine and r.ended_at <= claim.until]


def _retry_after_is_honoured(world, turn, claim):
    """A turn that was under way at the refusal may still arrive."""
    if call := claim.call:
        for refusal in _refusals_before(world, claim):
            is_early = call.began_at < refusal.ended_at + (refusal.retry_after_seconds or 0) - 0.001
            assert not (refusal.ended_at < claim.at and is_early), f"{turn} ignored Retry-After"
