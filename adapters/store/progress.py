"""Storing what has become of a claimed job. Doing it a second time changes nothing."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from attrs import frozen

from threadwise.adapters.store import (
    edits,
    locks,
    parts,
    questions,
    queue,
    reading,
    timers,
    transcripts,
    writing,
)
from threadwise.adapters.store.codec import (
    dump,
    dump_with_files,
    load,
    load_if_whole,
    load_with_files,
)
from threadwise.adapters.store.database import Transaction
from threadwise.adapters.store.memory import StoredMemory
from threadwise.domain.conversation.history import as_history
from threadwise.domain.conversation.turn import HistoryEntry
from threadwise.domain.delivery.reconcile import compacted, repeats
from threadwise.domain.delivery.steps import Step
from threadwise.domain.jobs import aftermath, pausing, review, revisions
from threadwise.domain.jobs.job import AnyChange, Held, Relayed, Submission, Timer
from threadwise.domain.jobs.lanes import turn_lane
from threadwise.domain.jobs.writes import Kind
from threadwise.domain.routing.effects import Request
from threadwise.domain.routing.pauses import PAUSED, Paused
from threadwise.ports.store import Answered, Ended, Job, LeaseLost, Postponed, Stepped

# By parameter, since SQLite uses no index for a subquery on a column of the returned row.
_LEASED = f"""kind, lane, message_seq, is_stopped, is_retracted,
    (SELECT MAX(number) FROM steps WHERE job = ?),
    (SELECT step FROM steps WHERE job = ? ORDER BY number DESC LIMIT 1),
    EXISTS (SELECT 1 FROM files WHERE job = ?),
    EXISTS (SELECT 1 FROM jobs AS later WHERE later.{queue.OPEN} AND later.state = 'queued'
            AND later.lane = (SELECT own.lane FROM jobs AS own WHERE own.id = ?))"""

_SENT_MEANWHILE = 10  # sends add to a history, and trim it, while its turn runs

_Release = Postponed | Ended | Held


class _Leased(NamedTuple):
    """What the statement that proves the lease tells besides."""

    kind: Kind
    lane: str
    message_seq: int | None
    stopped_by: int
    is_retracted: bool
    last_number: int | None
    last_step: str | None
    has_files: bool
    is_followed: bool


@frozen
class Progress:
    step: Step | None = None
    is_followed: bool = False
    """Another job waits in its lane."""


@frozen
class Advance:
    tx: Transaction
    job: Job
    lease_seconds: float
    history_length: int

    def store(self, changes: Sequence[AnyChange], *, locks_account: bool) -> Progress:
        tx, job = self.tx, self.job
        answered = next((each for each in changes if isinstance(each, Answered)), None)
        release = next((each for each in changes if isinstance(each, _Release)), None)
        has_sequels = answered and (job.notes or job.observed or answered.timers or answered.pause)
        if locks_account or has_sequels or isinstance(release, Held):
            locks.account(tx, job.account)
        locks.lanes_of(tx, "id = ?", job.id)
        leased = self._answer(answered) if answered else None
        pause = answered.pause if answered and leased else None  # a repeat would undo a resume
        if release or not leased:
            leased = self._release(release) if release else self._renew()
        if not leased:
            sql = "SELECT 1 FROM jobs WHERE id = ? AND fence = ? AND state != 'running'"
            if release and tx.value(sql, job.id, job.fence):
                return Progress()  # by this very holder, and the commit's receipt was lost
            raise LeaseLost(job.id)
        memory = StoredMemory(tx, job.account, locks.require_account)
        steps = [self._step(each, leased, memory) for each in changes if isinstance(each, Stepped)]
        if pause and job.session:
            self._pause(job.session, pause, memory)
        memory.save()
        for each in changes:
            if isinstance(each, Relayed):
                queue.add(tx, each.account, each.job)
        if isinstance(release, Held):
            self._hold(release.decide(memory), leased)
        if isinstance(release, Ended):
            self._clear_up(release, leased, steps)
        return Progress(steps[-1] if steps else None, bool(leased.is_followed))

    def _update(self, assignments: str, *values: Any, condition: str = "") -> _Leased | None:
        rows = self.tx.rows(
            f"""UPDATE jobs SET {assignments}
                WHERE id = ? AND fence = ? AND state = 'running' {condition} RETURNING {_LEASED}""",
            *(*values, self.job.id, self.job.fence, *[self.job.id] * 4),
        )
        return _Leased(*rows[0]) if rows else None

    def _renew(self) -> _Leased | None:
        return self._update("due_at = ?", self.tx.now + self.lease_seconds)

    def _answer(self, answered: Answered) -> _Leased | None:
        tx, job = self.tx, self.job
        leased = self._update(
            "answer = ?, error = ?, fault = NULL, due_at = ?",
            *(dump_with_files(tx, job.id, answered.answer), answered.error),
            tx.now + self.lease_seconds,
            condition="AND answer IS NULL",
        )
        if not leased:
            return None
        if job.notes:
            transcripts.settle_notes(tx, job.id, were_read=bool(answered.said))
        if job.session and job.request and leased.message_seq is not None:
            if answered.said:
                self._remember(answered.said, job.session, job.request, leased, leased.message_seq)
            if job.request.parts and not answered.error:
                parts.drop_parts(tx, job.id)
            if answered.state:
                transcripts.save_state(
                    tx, job.account, job.session, job.agent, answered.state.value
                )
            if answered.timers:
                self._set_timers(answered.timers, job.session, leased, leased.message_seq)
        return leased

    def _remember(
        self,
        said: Sequence[HistoryEntry],
        session: str,
        request: Request,
        leased: _Leased,
        seq: int,
    ) -> None:
        tx, job = self.tx, self.job
        if request.parts:
            undeleted = parts.undeleted(tx, job.id)
        else:  # known without a further statement
            undeleted = {} if leased.is_retracted else {request.message.id: seq}
        transcripts.append(
            *(tx, job.account, session, said),
            asked_by=request.message.sender,
            message_seq=seq,
            sources=aftermath.sources(request, undeleted),
        )
        if len(job.history) + len(said) > self.history_length - _SENT_MEANWHILE:
            transcripts.trim(tx, session, self.history_length)
        transcripts.mark_told(tx, job.account, session, seq)

    def _set_timers(self, new: Sequence[Timer], session: str, leased: _Leased, seq: int) -> None:
        tx, job = self.tx, self.job
        for timer in new:
            timers.add(tx, job, timer, seq)
        for write in aftermath.on_setting_timers(
            *(session, tx.now, reading.StoredQueue(tx, job.account)),
            is_stopped=leased.stopped_by == queue.BY_A_STOP,
            is_followed=leased.is_followed,
        ):
            writing.write(tx, job.account, seq, write)
        tx.announce(timers.NEWS)

    def _pause(self, session: str, paused: Paused, memory: StoredMemory) -> None:
        tx, account = self.tx, self.job.account
        memory.update(PAUSED.put(session, value=PAUSED.get(memory, session) or paused))
        for write in pausing.on_pausing(session, reading.StoredQueue(tx, account)):
            writing.write(tx, account, None, write)

    def _hold(self, submission: Submission, leased: _Leased) -> None:
        tx, job, showing = self.tx, self.job, submission.showing
        sql = "UPDATE jobs SET answer = ?, address = ? WHERE id = ?"
        answer = dump_with_files(tx, job.id, submission.answer)
        tx.write(sql, answer, dump(submission.address), job.id)
        queue.add(tx, showing.account, showing.job)
        for write in review.on_holding(job.id, tx.now):
            writing.write(tx, job.account, None, write)
        self._set_timers([submission.question], str(job.session), leased, leased.message_seq or 0)
        queue.promote(tx, job.account, leased.lane)

    def _release(self, release: _Release) -> _Leased | None:
        if isinstance(release, Held):
            return self._update("state = 'held', fault = NULL")
        if isinstance(release, Ended):
            withheld = ", is_withheld = 1" if release.is_withheld else ""
            ended = queue.ended(release.ending) + withheld
            return self._update(ended, release.ending, release.error)
        self.tx.announce(self.job.account)
        return self._update(
            """state = 'ready', due_at = ?, fault = ?, attempts = attempts - ?,
               strikes = strikes - CASE WHEN answer IS NULL THEN ? ELSE 0 END""",
            *(self.tx.now + release.seconds, release.fault),
            *(int(release.was_unasked), int(release.pardon)),
        )

    def _step(self, stepped: Stepped, leased: _Leased, memory: StoredMemory) -> Step:
        """Decided a second time, a step would meet its own updates in the memory, and be wrong."""
        step, updates = stepped.decide(memory)
        stored = leased.last_step if step.number == leased.last_number else None
        if leased.last_number is not None and step.number < leased.last_number:
            sql = "SELECT step FROM steps WHERE job = ? AND number = ?"
            stored = self.tx.value(sql, self.job.id, step.number)
        if stored and repeats(step, load(stored, Step)):
            return load_with_files(self.tx, self.job.id, stored, Step)
        memory.update(updates)
        save_step(self.tx, step)
        if step.part.asks:
            self._note_question(step)
        return step

    def _note_question(self, step: Step) -> None:
        tx, job = self.tx, self.job
        locks.require_account(tx, job.account, is_usual=False)
        if closed := questions.note_post(tx, step):
            revising = revisions.revising(*closed, job.session, job.address, tx.now)
            queue.add(tx, job.account, revising)

    def _clear_up(self, ended: Ended, leased: _Leased, steps: Sequence[Step]) -> None:
        tx, job = self.tx, self.job
        after = aftermath.on_ending(
            ended.ending,
            leased.kind,
            leased.lane,
            is_marked=leased.is_retracted,
            is_frozen=bool(job.answer and job.answer.is_frozen),
        )
        if not after.is_kept_for_retry:
            if (leased.last_number or 0) > 1:
                self._compact()
            if leased.has_files or any(step.part.files for step in steps):
                tx.write("DELETE FROM files WHERE job = ?", job.id)
        if after.clears_history and job.session and leased.message_seq is not None:
            transcripts.clear(tx, job.session)
            transcripts.mark_told(tx, job.account, job.session, leased.message_seq)
        if after.ages_from_now:
            tx.write("UPDATE jobs SET due_at = ? WHERE id = ?", tx.now, job.id)
        if after.enters_history and job.session and job.answer:
            locks.require_account(tx, job.account, is_usual=False)
            locks.lane(tx, job.account, turn_lane(job.session))  # its turns write the history too
            transcripts.append(tx, job.account, job.session, as_history(job.answer))
            transcripts.trim(tx, job.session, self.history_length)
        if leased.is_followed:
            queue.promote(tx, job.account, leased.lane)
        if after.is_retracted_now and job.message_id:
            edits.retract(tx, job.account, job.message_id)

    def _compact(self) -> None:
        rows = self.tx.rows("SELECT step FROM steps WHERE job = ? ORDER BY number", self.job.id)
        steps = list(filter(None, (load_if_whole(step, Step) for (step,) in rows)))
        kept = {step.number: step for step in compacted(steps)}
        for step in steps:
            if step.number not in kept:
                self.tx.write(
                    "DELETE FROM steps WHERE job = ? AND number = ?", step.job_id, step.number
                )
            elif kept[step.number] is not step:
                save_step(self.tx, kept[step.number])


def save_step(tx: Transaction, step: Step) -> None:
    tx.write(
        """INSERT INTO steps VALUES (?, ?, ?)
           ON CONFLICT (job, number) DO UPDATE SET step = excluded.step""",
        *(step.job_id, step.number, dump_with_files(tx, step.job_id, step)),
    )
