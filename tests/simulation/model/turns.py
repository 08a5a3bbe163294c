"""What a turn must be given, and how it may end."""

from attrs import evolve

from tests.simulation.machines import ATTEMPTS
from tests.simulation.model import waits
from tests.simulation.model.responses import expect
from tests.simulation.model.sequels import as_shown
from tests.simulation.model.transcripts import history_of, lines_of, with_files
from threadwise.domain.conversation import commands

STOP_WITHIN_SECONDS = 10
STORE_PAUSE_SECONDS = 4


def check_briefing(turn, run, platform):
    assert turn.stopped_at is None, f"{turn} ran again after !stop"
    assert turn.parts, f"{turn} ran although it was withdrawn"
    turn.given = [(part, with_files(part.asked, _files(part))) for part in turn.parts]
    message, choice = run.turn.message, run.turn.choice
    expect(
        (message.id, message.sender, message.text),
        (*turn.parts[-1].message, "\n".join(part.asked for part in turn.parts)),
        f"{turn} was given the wrong message",
    )
    briefing = platform.transcripts.briefing(turn)
    files = tuple(file for part in turn.parts for file in _files(part))
    quoted = [file for file in platform.quoted_files(turn, briefing, run) if file not in files]
    files += tuple(quoted)
    if len(turn.parts) == 1:
        turn.given = [(part, with_files(part.asked, files)) for part in turn.parts]
    expect(message.files, files, f"{turn} was given the wrong files")
    expect(
        (run.turn.trigger, choice and evolve(choice, by_name=None)),
        (turn.trigger, turn.choice),
        f"{turn} was given the wrong choice",
    )
    state = platform.transcripts.states.get(turn.session)
    expect(run.turn.state, state, f"{turn} was given the wrong state")
    expect(history_of(run.turn), briefing.history, f"{turn} was given the wrong history")
    context = platform.context(turn, briefing, run)
    expect(lines_of(run.turn.context), context, f"{turn} was given the wrong context")


def _files(turn):
    return turn.act.post.files if turn.trigger == "message" else ()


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
    if turn.ending != "failed":
        return
    turn.closing = commands.FAILED
    if turn.choice and _may_have_acted(claims):
        turn.closing = commands.OUTCOME_UNKNOWN
    elif not waits.has_lost_patience(world, claims):
        run, used = claims[-1].run, sum(each.may_count for each in claims)
        assert used >= ATTEMPTS, f"{turn} failed without cause"
        assert not run or run.has_failed, f"{turn} failed without cause in its last run"
        assert sum(_was_killed_by_another(turn, each) for each in claims) < ATTEMPTS, (
            f"{turn} failed for another's message"
        )


def _may_have_acted(claims):
    """A gateway that finds a turn cut off cannot know how far it had come."""
    last = claims[-1]
    if last.call:
        return last.run.has_failed if last.run else last.refusal.was_reached
    return any(claim.outcome == "cut off" or claim.may_be_interrupted for claim in claims[-2:-1])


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
        return
    if ending == "done":
        assert is_complete, f"{turn} ended without a whole answer"
        turn.text, turn.files, turn.notices = " ".join(run.words), (*run.files,), (*run.notices,)
        turn.question = as_shown(run.question) if run.question else ""
        if run.state:
            transcripts.states[turn.session] = run.state.value
    else:
        is_silent = is_complete and not (run.words or run.files)
        is_ended = turn.stopped_at or (turn.is_deleted and not (run or turn.parts))
        assert is_ended or is_silent, f"{turn} was cancelled without a !stop"
    if run:
        transcripts.add_question(turn, lines_of(run.turn.context))
        text = turn.text if ending == "done" else "\n".join(turn.shown.values())
        transcripts.add_answer(turn.session, text, turn.files, turn.question)
