"""Plausible mistakes in review and pauses, each as a patch of the gateway."""

from attrs import evolve

from threadwise.adapters.store import queue
from threadwise.domain.email import outbound
from threadwise.domain.jobs import aftermath, pausing, review, reviewed
from threadwise.domain.jobs.writes import AddToHistory, Approve, NewJob
from threadwise.domain.routing import pauses, questions
from threadwise.domain.routing.questions import Ruling


def _delivering(patch, is_exempt):
    fate = review.fate
    patch.setattr(
        review,
        "fate",
        lambda asked, job, answer, **how: (
            "deliver" if is_exempt(job, answer) else fate(asked, job, answer, **how)
        ),
    )


def _without(patch, module, name, kind):
    writes = getattr(module, name)

    def others(*arguments):
        return [w for w in writes(*arguments) if not isinstance(getattr(w, "write", w), kind)]

    patch.setattr(module, name, others)


def notices_are_not_withheld(patch):
    _delivering(patch, lambda job, answer: not answer.has_content)


def a_timers_answer_is_not_held(patch):
    _delivering(patch, lambda job, answer: job.request and job.request.trigger == "timer")


def the_envelope_is_not_frozen(patch):
    envelope = outbound.envelope
    patch.setattr(
        outbound,
        "envelope",
        lambda step, address, *rest: envelope(step, address | {"frozen": None}, *rest),
    )


def files_are_not_shown(patch):
    freeze = outbound.freeze
    patch.setattr(outbound, "freeze", lambda *arguments: evolve(freeze(*arguments), files=()))


def anyone_may_review(patch):
    patch.setattr(questions, "Ruling", lambda question, option, _: Ruling(question, option, True))


def a_superseded_draft_is_freed(patch):
    patch.setattr(reviewed.sequels, "drop", lambda draft, *_: [Approve(draft.job_id, draft.job_id)])


def an_approval_frees_nothing(patch):
    _without(patch, reviewed, "decide", Approve)


def a_correction_starts_no_turn(patch):
    _without(patch, reviewed, "decide", NewJob)


def a_draft_enters_the_history(patch):
    remembered = review.remembered
    patch.setattr(review, "remembered", lambda _, *rest: remembered(review.Review(), *rest))


def a_correction_enters_the_history(patch):
    remembered = review.remembered
    patch.setattr(
        review,
        "remembered",
        lambda asked, job, said: remembered(asked, evolve(job, request=None), said),
    )


def an_approved_mail_is_forgotten(patch):
    on_ending = aftermath.on_ending
    patch.setattr(aftermath, "on_ending", lambda *a, **k: on_ending(*a, **k | {"is_frozen": False}))


def a_mail_sent_by_hand_is_forgotten(patch):
    _without(patch, reviewed, "sent_by_hand", AddToHistory)


def a_pause_holds_up_no_job(patch):
    patch.setattr(pausing, "must_wait", lambda job: False)


def an_approved_draft_does_not_wait(patch):
    must_wait = pausing.must_wait
    patch.setattr(pausing, "must_wait", lambda job: not job.answer and must_wait(job))


def a_running_timers_turn_goes_on(patch):
    patch.setattr(queue, "put_back", lambda *_: None)


def a_pause_counts_as_a_stop(patch):
    patch.setattr(queue, "BY_A_PAUSE", queue.BY_A_STOP)


def a_stopped_turns_message_is_dropped(patch):
    patch.setattr(pausing, "kept", lambda *_: [])


def nothing_is_kept_in_a_pause(patch):
    patch.setattr(pauses, "kept", lambda *_: [])
