"""Reconciling what should be visible with what is. See ADR/0002-delivery.md.

1. An unsettled step is repeated under its own key before anything else is done.
2. Otherwise the first part that is missing is posted, or the first that differs is edited.
3. Messages that a complete answer no longer needs are deleted.
4. A refused thread sends the answer flat, a refused file becomes a notice, a refused edit becomes
   a new post, and a refused notice is dropped. Any other refusal ends the delivery.
5. So does a message that the rules fail to address. An apology is tried in its place.
6. A revision is one edit, which is dropped if it is refused or the platform has none.
7. Those whom the answer names are notified: see `notifying`.
8. An answer that was reviewed is never altered, so any refusal ends its delivery.
9. A retry does not apologise while an earlier apology is still the job's last word.
"""

from collections import defaultdict
from collections.abc import Sequence

from attrs import define, evolve, field, frozen

from threadwise.domain.conversation.answer import Answer, Revision
from threadwise.domain.conversation.commands import FAILED
from threadwise.domain.conversation.turn import File
from threadwise.domain.delivery.layout import REACTION, ChatLayout, Layout, Part, PartKind, lay_out
from threadwise.domain.delivery.notifying import ends_in_a_name, needs_new_post, with_mentions
from threadwise.domain.delivery.steps import (
    Action,
    Delivered,
    NotSent,
    Outcome,
    Rejected,
    Step,
    Unknown,
)
from threadwise.domain.inputs.text import shorten

THREAD_GONE = "*The thread for this answer is no longer available.*"
MAX_STREAM_EDITS = 30
# Counted in tries, so that the gateway's own downtime is not: this is a day of them.
MAX_FAILURES = 1440
# Some recipients have it by then, and may be waiting for the session's next answer.
MAX_FAILURES_FOR_THE_REST = 20
MAX_FAILURES_TO_ADDRESS = 3
# The answer waits behind it.
MAX_FAILURES_TO_REACT = 3
MAX_COPIES = 3

_ONLY_SORRY = Answer(closing=FAILED)
_APOLOGY = Part(slot="apology", kind=PartKind.NOTICE, text=FAILED)


@frozen
class TryAgain:
    after_seconds: float
    fault: str | None
    """None if the server only asked to wait."""


@frozen
class Undeliverable:
    detail: str


@define
class _Screen:
    """What the settled steps have left on the platform."""

    shown: dict[str, tuple[str, Part]] = field(factory=dict)
    outdated: dict[str, tuple[str, Part]] = field(factory=dict)
    refused_files: list[File] = field(factory=list)
    refused_slots: set[str] = field(factory=set)
    edits: int = 0
    opened: bool = False
    flat: bool = False
    failure: str | None = None

    @classmethod
    def after(cls, steps: Sequence[Step]) -> "_Screen":
        screen = cls()
        for step in steps:
            screen.apply(step)
        return screen

    def apply(self, step: Step) -> None:
        slot = step.part.slot
        if step.retired or not step.settled:
            return
        if step.action is Action.DELETE:
            if not self.outdated.pop(slot, None):
                del self.shown[slot]
        elif isinstance(step.outcome, Delivered):
            self.shown[slot] = (step.message_id or step.outcome.message_id, step.part)
            self.edits += step.action is Action.EDIT
            self.opened |= step.part.kind is PartKind.CONTENT
        elif isinstance(step.outcome, Rejected):
            self._refuse(step, step.outcome)

    @property
    def first_id(self) -> str | None:
        return next((message_id for message_id, _ in self.shown.values()), None)

    def surplus(self, parts: Sequence[Part]) -> list[tuple[str, Part]]:
        wanted = {part.slot for part in parts}
        return [
            (message_id, shown)
            for slot, (message_id, shown) in self.shown.items()
            if slot not in wanted and shown.kind is PartKind.CONTENT
        ]

    def _refuse(self, step: Step, refusal: Rejected) -> None:
        if step.action is Action.REACT:
            self.refused_slots.add(step.part.slot)
        elif refusal.thread_gone and not step.flat:
            # A thread takes its messages with it.
            self.flat, self.opened, self.shown = True, False, {}
        elif refusal.file is not None:
            self.refused_files.append(step.part.files[refusal.file])
        elif step.action is Action.EDIT:
            self.outdated[step.part.slot] = self.shown.pop(step.part.slot)
            self.edits = MAX_STREAM_EDITS
        elif step.part.slot.startswith("notice"):
            self.refused_slots.add(step.part.slot)
        else:
            self.failure = self.failure or refusal.detail


def next_step(
    job_id: str, answer: Answer, layout: Layout, steps: Sequence[Step], *, complete: bool
) -> Step | Undeliverable | None:
    """The next thing to do so that the platform shows `answer`, or None if it does."""
    if steps and not steps[-1].settled:
        return steps[-1]
    if answer.revision:
        return None if steps else _revising(job_id, answer.revision, layout)
    screen = _Screen.after(steps)

    def do(action: Action, message_id: str | None, part: Part) -> Step:
        return Step(
            job_id=job_id,
            number=len(steps),
            action=action,
            part=part,
            message_id=message_id,
            opens_response=part.kind is PartKind.CONTENT and not screen.opened,
            flat=screen.flat,
            under=screen.first_id if answer.is_for_review else None,
        )

    if answer.is_frozen and steps and isinstance(refusal := steps[-1].outcome, Rejected):
        return Undeliverable(refusal.detail)
    if screen.failure is not None:
        owes_apology = steps[-1].is_unaddressable and steps[-1].part.kind is PartKind.CONTENT
        owes_apology = owes_apology and not _has_apologised(steps, layout)
        return do(Action.POST, None, _APOLOGY) if owes_apology else Undeliverable(screen.failure)
    if screen.outdated:
        return do(Action.DELETE, *next(iter(screen.outdated.values())))
    is_said = answer == _ONLY_SORRY and _has_apologised(steps, layout)
    parts = [] if is_said else lay_out(_showable(answer, layout, screen, complete), layout)
    for part in parts:
        part = with_mentions(part, layout) if complete else part
        message_id, shown = screen.shown.get(part.slot, (None, None))
        if shown is None and part.slot not in screen.refused_slots:
            return do(Action.REACT if part.slot.startswith(REACTION) else Action.POST, None, part)
        if shown and part.kind is PartKind.CONTENT and _differs(shown, part):
            if needs_new_post(shown, part, layout):
                return do(Action.DELETE, message_id, shown) if complete else None
            return do(Action.EDIT, message_id, part)
    # An answer that failed or was stopped has no text, and leaves what it had streamed.
    if complete and answer.has_content and (surplus := screen.surplus(parts)):
        return do(Action.DELETE, *surplus[0])
    return None


def _has_apologised(steps: Sequence[Step], layout: Layout) -> bool:
    said = [s for s in steps if isinstance(s.outcome, Delivered) and s.action is not Action.REACT]
    apologies = (_APOLOGY, *lay_out(_ONLY_SORRY, layout)[-1:])
    return any(step.retired and step.part in apologies for step in said[-1:])


def _differs(shown: Part, part: Part) -> bool:
    return shown.text != part.text or not set(part.mentions) <= set(shown.mentions)


def _revising(job_id: str, revision: Revision, layout: Layout) -> Step | None:
    if not revision.text:
        part = Part(slot="revision", kind=PartKind.CONTENT)
        return Step(
            job_id=job_id, number=0, action=Action.DELETE, part=part, message_id=revision.message_id
        )
    if not isinstance(layout, ChatLayout):
        return None
    *earlier, outcome = layout.escape(revision.text).rsplit("\n\n", 1)
    room = max(layout.max_characters - len(outcome) - 2, 1)
    text = "\n\n".join([*(shorten(each, room) for each in earlier), outcome])
    part = Part(slot="revision", kind=PartKind.CONTENT, text=text)
    return Step(
        job_id=job_id, number=0, action=Action.EDIT, part=part, message_id=revision.message_id
    )


def brought_up_to_date(step: Step, fresh: Step | Undeliverable | None) -> Step:
    """A step that was only ever asked to wait may take a newer text, which saves an edit.

    `fresh` is what would be done if `step` had never been. The caller has seen all of its tries.
    """
    is_unsent = isinstance(step.outcome, NotSent) and not (step.failures or step.progress)
    if not (is_unsent and isinstance(fresh, Step)) or fresh.part == step.part:
        return step
    if (fresh.action, evolve(fresh.part, text=step.part.text)) != (step.action, step.part):
        return step
    # Counted as a try, or a store would take it for a repeat.
    return evolve(step, part=fresh.part, tries=step.tries + 1)


def steps_to_finish(answer: Answer, layout: Layout, steps: Sequence[Step]) -> int:
    """How many a growing answer needs at least: one for each message that is behind."""
    if answer.meanwhile:  # the turn is not running, and may not for long
        return 0
    shown = [part for _, part in _Screen.after(steps).shown.values()]
    return max(sum(part not in shown for part in lay_out(answer, layout)), 1)


def shown_text(steps: Sequence[Step]) -> str:
    """As much of an answer's text as people can see."""
    parts = (part for _, part in _Screen.after(steps).shown.values())
    text = "\n".join(part.text for part in parts if part.kind is PartKind.CONTENT)
    return text.removeprefix(THREAD_GONE).strip()


def _showable(answer: Answer, layout: Layout, screen: _Screen, complete: bool) -> Answer:
    if not complete:
        streams = isinstance(layout, ChatLayout) and layout.streaming
        streams = streams and not ends_in_a_name(answer.text, layout)
        text = answer.text if streams and screen.edits < MAX_STREAM_EDITS else ""
        answer = Answer(
            text=text,
            notices=answer.notices,
            meanwhile=answer.meanwhile,
            reactions=answer.reactions,
        )
    if screen.refused_files:
        names = ", ".join(file.name for file in screen.refused_files)
        answer = evolve(
            answer,
            files=tuple(file for file in answer.files if file not in screen.refused_files),
            closing=f"{answer.closing}\n\nThe server refused to take: {names}".strip(),
        )
    if screen.flat and answer.has_content:
        answer = evolve(answer, text=f"{THREAD_GONE}\n\n{answer.text}")
    return answer


def is_failure(outcome: Outcome) -> bool:
    """Whether a try went wrong, as opposed to being settled or asked to wait."""
    if isinstance(outcome, NotSent):
        return outcome.retry_after_seconds is None
    return isinstance(outcome, Unknown)


def after_try(step: Step, outcome: Outcome) -> Step:
    """The step as it stands after one try. Too many failures, or copies, count as a refusal."""
    progress = (outcome.progress if isinstance(outcome, NotSent) else None) or step.progress
    failed = is_failure(outcome)
    failures = step.failures + failed
    patience = MAX_FAILURES_FOR_THE_REST if progress else MAX_FAILURES
    patience = MAX_FAILURES_TO_REACT if step.action is Action.REACT else patience
    copies = step.copies + (step.is_announced and isinstance(outcome, Unknown))
    if failed and copies >= MAX_COPIES:
        outcome = Rejected(
            f"sent {copies} times without a confirmation, so it may have arrived;"
            f" `threadwise retry` sends it again ({outcome.detail})"
        )
    elif failed and failures >= (MAX_FAILURES_TO_ADDRESS if step.is_unaddressable else patience):
        outcome = Rejected(f"gave up after {failures} tries: {outcome.detail}")
    return evolve(
        step,
        outcome=outcome,
        tries=step.tries + 1,
        failures=failures,
        progress=progress,
        copies=copies,
        is_announced=False,
    )


def repeats(step: Step, stored: Step) -> bool:
    """Whether storing `step` would add nothing, as when a store does its work a second time."""

    def progress(step: Step) -> tuple[int, bool, bool, bool]:
        return step.tries, step.settled, bool(step.started_at), step.is_announced

    return progress(step) <= progress(stored)


def compacted(steps: Sequence[Step]) -> list[Step]:
    """An ended job's steps, with each message's text once: that of its last edit."""
    edits: defaultdict[str | None, list[int]] = defaultdict(list)
    for step in steps:
        if step.action is Action.EDIT and isinstance(step.outcome, Delivered):
            edits[step.message_id].append(step.number)
    kept = []
    for step in steps:
        if not isinstance(step.outcome, Delivered) or step.action in (Action.DELETE, Action.REACT):
            kept.append(step)
        elif step.action is Action.POST:
            is_edited = step.outcome.message_id in edits
            kept.append(evolve(step, part=evolve(step.part, text="")) if is_edited else step)
        elif step.number == edits[step.message_id][-1]:
            kept.append(evolve(step, earlier_edits=len(edits[step.message_id]) - 1))
    return kept


def for_retry(answer: Answer | None, steps: Sequence[Step]) -> tuple[Answer | None, list[Step]]:
    """A failed job as it starts again. Without an answer, the agent is asked once more."""
    if not (answer and answer.has_content):
        # The apology stays where it is, and the new answer follows it.
        return None, [evolve(step, retired=step.settled) for step in steps]
    if steps and (steps[-1].is_unaddressable or steps[-1].part == _APOLOGY):
        failed = [s for s in steps if s.is_unaddressable or s.part == _APOLOGY]
        return answer, [evolve(step, retired=step.retired or step in failed) for step in steps]
    # Under the same key, since one of the tries that were given up may have arrived.
    last = [
        evolve(step, outcome=None, failures=0, copies=0)
        if isinstance(step.outcome, Rejected)
        else step
        for step in steps[-1:]
    ]
    return answer, [*steps[:-1], *last]
