"""The promises, checked once all is quiet. The model has checked each step on its way here."""

import re
from collections import Counter

from tests.simulation.model import sharing
from tests.simulation.model.replay import Model
from threadwise.adapters.store.schema import TABLES


def check(world):
    no_stranger_is_heard(world)
    only_what_was_shown_is_remembered(world)
    nothing_follows_twice(world)
    model = Model(world)
    assert not model.unreceived, f"a message was lost: {list(model.unreceived)}"
    queued = {entry.subject for entry in world.journal.entries() if entry.what == "queued"}
    assert world.sends.keys() <= queued, "a send was lost"
    assert not (left := [str(each) for each in model.timers if each.is_open]), (
        f"never fired: {left}"
    )
    assert not (lost := model.still_waiting()), f"{lost[0]} never ended"
    all_that_is_owed_is_shown(model)
    in_order(world, model)
    sharing.no_needless_delay(world, model)
    sharing.newcomers_go_first(model)


def nothing_follows_twice(world):
    """As the agent sees it. A question's data and a timer's note name the run that made them."""
    calls = [*world.runs, *(refusal for refusal in world.refusals if refusal.was_reached)]
    turns = {call.turn.id: call.turn for call in calls}.values()
    choices = Counter(turn.choice.data for turn in turns if turn.choice)
    assert max(choices.values(), default=0) <= 1, f"a question was decided twice: {choices}"
    notes = Counter(turn.message.text for turn in turns if turn.trigger == "timer")
    assert max(notes.values(), default=0) <= 1, f"a timer fired twice: {notes}"
    runs = Counter(call.turn.choice.data for call in calls if call.turn.choice)
    assert max(runs.values(), default=0) <= 1, f"a turn after a choice ran twice: {runs}"


def all_that_is_owed_is_shown(model):
    jobs = {response.job for response in model.responses}
    assert all(job in jobs for job, arrivals in model.arrivals.items() if arrivals), (
        "something was posted that nothing called for"
    )
    for response in model.responses:
        assert response.job, f"{response} was never queued"
        arrivals, runs = model.arrivals[response.job], model.runs[response.job]
        model.platforms[response.account].check(response, arrivals, runs)


def in_order(world, model):
    first_seen = {}
    for number, arrival in enumerate(world.arrivals):
        first_seen.setdefault((arrival.step.job_id, arrival.step.number), number)
    latest = {}
    for response in model.responses:
        if numbers := [number for (job, _), number in first_seen.items() if job == response.job]:
            assert min(numbers) > latest.get(response.lane, -1), f"{response} came out of order"
            latest[response.lane] = max(numbers)


def only_what_was_shown_is_remembered(world):
    shown = {word for arrival in world.arrivals for word in arrival.step.part.text.split()}
    said = {word for run in world.runs for word in run.words}
    remembered = {
        word for run in world.runs for entry in run.turn.history for word in entry.text.split()
    }
    assert not (unsent := remembered & said - shown), (
        f"a history has what was never shown:\n{unsent}"
    )


def no_stranger_is_heard(world):
    stored = [world.query(f"SELECT * FROM {table}") for table in TABLES]
    turns = [run.turn for run in world.runs]
    assert not re.search(r"eve\d+ hello", repr([turns, stored])), "a stranger's words got in"
