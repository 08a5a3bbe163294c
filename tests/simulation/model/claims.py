"""Each time that a gateway took a turn on: what came of it, and whether that used up an attempt."""

from collections import defaultdict
from math import inf

from attrs import define

from tests.simulation.agent import Refusal, Run
from tests.simulation.machines import Machine


@define(eq=False)
class Claim:
    machine: Machine
    at: float
    attempt: int
    until: float = inf
    outcome: str | None = None
    """released, answered, or cut off, which is when the next claim finds it still held."""
    run: Run | None = None
    refusal: Refusal | None = None

    @property
    def call(self):
        return self.run or self.refusal

    @property
    def is_a_wait(self):
        return self.outcome == "released" and not self.run and not self.may_be_interrupted

    @property
    def may_be_interrupted(self):
        return self.outcome == "released" and self.machine.stopped_at <= self.until

    @property
    def may_count(self):
        return self.outcome == "cut off" or bool(self.run and self.run.has_failed)

    @property
    def must_count(self):
        """A shutdown races with the agent's failure."""
        return self.may_count and not self.may_be_interrupted


def claims_by_job(world, entries):
    """Only those that found no answer."""
    claims, answered = defaultdict(list), set()
    for entry in entries:
        if entry.what == "revising" or (entry.what == "queued" and entry.detail != "turn"):
            answered.add(entry.subject)
        if entry.subject in answered or entry.what not in ("claimed", "released", "answered"):
            continue
        earlier = claims[entry.subject]
        if earlier and not earlier[-1].outcome:
            outcome = "cut off" if entry.what == "claimed" else entry.what
            earlier[-1].outcome, earlier[-1].until = outcome, entry.at
        if entry.what == "claimed":
            earlier.append(Claim(world.all_machines[entry.machine], entry.at, entry.number))
        elif entry.what == "answered":
            answered.add(entry.subject)
    for run in world.runs:
        _claim_of(run, claims).run = run
    for refusal in world.refusals:
        _claim_of(refusal, claims).refusal = refusal
    return claims


def _claim_of(call, claims):
    fitting = [
        claim
        for claim in claims[call.turn.id]
        if (claim.machine, claim.attempt) == (call.machine, call.turn.attempt)
        and claim.at <= call.began_at
    ]
    assert fitting, "the agent was asked without a claim"
    assert not fitting[-1].call, "one attempt ran twice"
    return fitting[-1]
