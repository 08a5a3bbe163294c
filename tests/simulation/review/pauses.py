"""A paused session starts no turn, sends no answer, and loses nothing that was said."""

import re
from math import inf

from attrs import define

from tests.simulation.review.people import STAFF
from threadwise.adapters.store.memory import pause_key
from threadwise.domain.delivery.layout import PartKind

GRACE_SECONDS = 15
"""For a gateway that is well to learn of a pause, and to end a delivery that has begun."""


@define
class Pause:
    """From one position in the journal to another."""

    first: int
    began_at: float
    last: float = inf
    ended_at: float = inf


def check(world, conversation, runs):
    entries = world.journal.entries()
    is_silent(world, runs, entries, _pauses(world, conversation, runs, entries))
    if not conversation.has("!stop", "!reset"):
        nothing_said_is_lost(world, conversation, runs)


def _pauses(world, conversation, runs, entries):
    """Staff's hold from when their message was read. Only a hand-over's is taken from the store."""
    staff = {
        world.record_of(conversation.account, post)[0]: post.text
        for post in conversation.posts
        if STAFF in post.sender
    }
    key, pauses, answered = pause_key(runs[0].turn.session), [], None
    for position, entry in enumerate(entries):
        is_paused = _is_paused(pauses, position)
        said = staff.get(entry.number) if entry.what == "received" else None
        if entry.what == "answered":
            answered = entry.subject
        elif said == "!resume":
            if is_paused:
                pauses[-1].last, pauses[-1].ended_at = position, entry.at
        elif not is_paused and (said or (entry.what, entry.subject) == ("paused", key)):
            has_cause = said or any(run.hands_over for run in runs if run.turn.id == answered)
            # A withdrawn draft that is sent under a new id is like any answer by hand.
            is_by_hand = world.by_hand and conversation.has("!stop", "!reset")
            assert has_cause or is_by_hand, "a session was paused without cause"
            pauses.append(Pause(position, entry.at))
    return pauses


def _is_paused(pauses, position):
    return any(pause.first < position < pause.last for pause in pauses)


def is_silent(world, runs, entries, pauses):
    def is_claimed_in_a_pause(job, machine, at):
        claims = [
            position
            for position, each in enumerate(entries)
            if (each.what, each.subject, each.machine) == ("claimed", job, machine.number)
            and each.at <= at
        ]
        # A gateway that stalled may have claimed the job again since.
        return all(_is_paused(pauses, n) for n in claims[0 if machine.was_disturbed() else -1 :])

    runs = [run for run in runs if not run.rewrites_hand_over]
    for run in runs:
        assert not is_claimed_in_a_pause(run.turn.id, run.machine, run.began_at), (
            f"a turn began in a pause: {run.turn.message.text}"
        )
    jobs = {run.turn.id for run in runs} - {run.turn.id for run in runs if run.hands_over}
    for each in world.arrivals:
        if each.step.job_id in jobs and each.step.part.kind is PartKind.CONTENT:
            is_late = any(
                pause.began_at + GRACE_SECONDS < each.at < pause.ended_at
                and not each.machine.was_disturbed(pause.began_at, each.at)
                and not world.store_away.touch(pause.began_at, each.at, lingering=GRACE_SECONDS)
                for pause in pauses
            )
            is_late |= is_claimed_in_a_pause(each.step.job_id, each.machine, each.at)
            assert not is_late, f"an answer left in a pause: {each.post}"


def nothing_said_is_lost(world, conversation, runs):
    """Only a turn that failed leaves no trace of its message."""
    last = runs[-1].turn
    failed = {job for (job,) in world.query("SELECT id FROM jobs WHERE state = 'failed'")}
    excused = _said([run.turn.message.text for run in runs if run.turn.id in failed])
    lost = _said(conversation.posts) - _said([last.history, last.context]) - excused
    assert not lost, f"what was said is lost: {lost}"


def _said(anything):
    return set(re.findall(r"said\d+", repr(anything)))
