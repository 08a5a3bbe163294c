"""What a turn must be given, and how it may end."""

from tests.simulation.machines import ATTEMPTS
from tests.simulation.model import waits
from tests.simulation.model.responses import expect
from tests.simulation.model.transcripts import history_of, lines_of
from threadwise.domain.conversation import commands

STOP_WITHIN_SECONDS = 10
STORE_PAUSE_SECONDS = 4


def check_briefing(turn, run, platform):
    assert turn.stopped_at is None, f"{turn} ran again after !stop"
    assert not turn.is_deleted, f"{turn} ran although it was withdrawn"
    post, message = turn.act.post, run.turn.message
    expect(
        (message.id, message.sender, message.text),
        (post.id, post.sender, turn.asked),
        f"{turn} was given the wrong message",
    )
    expect(message.files, post.files, f"{turn} was given the wrong files")
    briefing = platform.transcripts.briefing(turn)
    expect(history_of(run.turn), briefing.history, f"{turn} was given the wrong history")
    context = platform.context(turn, briefing, run)
    expect(lines_of(run.turn.context), context, f"{turn} was given the wrong context")


def check_attempts(world, turn, claims):
    """Only a failure of the agent, or the loss of the gateway, uses one up."""
    for number, claim in enumerate(claims):
        if claim.run:
            used = sum(each.must_count for each in claims[:number])
            assert used < ATTEMPTS, f"{turn} was tried too often"
        if claim.outcome == "cut off":
            machine = claim.machine
            is_lost = (
                machine.was_disturbed(claim.at, claim.until) or claim.at in machine.lost_receipts
            )
            assert is_lost, f"{turn} was taken from a gateway that was at work on it"
    if turn.ending == "failed" and not waits.has_lost_patience(world, claims):
        run, used = claims[-1].run, sum(each.may_count for each in claims)
        assert used >= ATTEMPTS, f"{turn} failed without cause"
        assert not run or run.has_failed, f"{turn} failed without cause in its last run"
        assert sum(_was_killed_by_another(turn, each) for each in claims) < ATTEMPTS, (
            f"{turn} failed for another's message"
        )


def _was_killed_by_another(turn, claim):
    killer = claim.machine.killer
    was_held_then = claim.outcome == "cut off" and claim.machine.off_at <= claim.until
    return was_held_then and bool(killer) and killer.turn.id != turn.job


def conclude(world, turn, run, transcripts):
    """A !stop races with the agent's end. The job's ending tells which won, if either could."""
    is_complete, ending = run is not None and run.is_complete, turn.ending
    turn.is_answered = True
    if turn.stopped_at and run:
        start, end = turn.stopped_at, turn.stopped_at + STOP_WITHIN_SECONDS
        is_excused = run.machine.was_disturbed(start, end) or world.store_away.touch(
            start, end, lingering=STORE_PAUSE_SECONDS
        )
        assert run.ended_at < end or is_excused, f"{turn} ignored !stop"
    if ending == "failed":
        turn.closing = commands.FAILED
        return
    if ending == "done":
        assert is_complete, f"{turn} ended without a whole answer"
        turn.text, turn.files, turn.notices = " ".join(run.words), (*run.files,), (*run.notices,)
    else:
        is_silent = is_complete and not (run.words or run.files)
        is_ended = turn.stopped_at or (turn.is_deleted and not run)
        assert is_ended or is_silent, f"{turn} was cancelled without a !stop"
    if run:
        transcripts.add_question(turn, run.turn.message, lines_of(run.turn.context))
        text = turn.text if ending == "done" else "\n".join(turn.shown.values())
        transcripts.add_answer(turn.session, text, turn.files)
