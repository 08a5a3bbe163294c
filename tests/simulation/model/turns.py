"""What a turn must be given, and how it may end."""

from tests.simulation.machines import ATTEMPTS
from tests.simulation.model.responses import expect
from tests.simulation.model.transcripts import history_of, lines_of
from threadwise.domain.conversation import commands

STOP_WITHIN_SECONDS = 10


def check_briefing(turn, run, platform):
    assert turn.stopped_at is None, f"{turn} ran again after !stop"
    post, message = turn.act.post, run.turn.message
    expect(
        (message.id, message.sender, message.text),
        (post.id, post.sender, post.text),
        f"{turn} was given the wrong message",
    )
    expect(message.files, post.files, f"{turn} was given the wrong files")
    briefing = platform.transcripts.briefing(turn)
    expect(history_of(run.turn), briefing.history, f"{turn} was given the wrong history")
    context = platform.context(turn, briefing, run)
    expect(lines_of(run.turn.context), context, f"{turn} was given the wrong context")


def conclude(turn, run, attempt, ending, transcripts):
    """A !stop races with the agent's end. The job's ending tells which won, if either could."""
    is_complete = run is not None and run.is_complete
    turn.is_answered, turn.ending = True, ending
    if turn.stopped_at and run:
        deadline = turn.stopped_at + STOP_WITHIN_SECONDS
        is_excused = run.machine.was_disturbed_within(turn.stopped_at, deadline)
        assert run.ended_at < deadline or is_excused, f"{turn} ignored !stop"
    if ending == "failed":
        assert attempt >= ATTEMPTS, f"{turn} failed without cause"
        assert not is_complete, f"{turn} failed although it had a whole answer"
        turn.closing = commands.FAILED
        return
    if ending == "done":
        assert is_complete, f"{turn} ended without a whole answer"
        turn.text, turn.files, turn.notices = " ".join(run.words), (*run.files,), (*run.notices,)
    else:
        is_silent = is_complete and not (run.words or run.files)
        assert turn.stopped_at or is_silent, f"{turn} was cancelled without a !stop"
    if run:
        transcripts.add_question(turn, lines_of(run.turn.context))
        text = turn.text if ending == "done" else "\n".join(turn.shown.values())
        transcripts.add_answer(turn.session, text, turn.files)
