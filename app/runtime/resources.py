"""What all of a gateway's workers share."""

from collections.abc import Mapping

from attrs import Factory, define, evolve, frozen

from threadwise.app.config.limits import Limits
from threadwise.app.runtime.holding import HeldQuestions
from threadwise.domain.jobs.absence import Absence, Record
from threadwise.domain.jobs.backoff import MAX_RETRY_AFTER_SECONDS
from threadwise.ports.agent import Agent
from threadwise.ports.clock import Clock
from threadwise.ports.store import Store

_FORGET_SECONDS = 2 * MAX_RETRY_AFTER_SECONDS


@frozen
class Wait:
    since: float
    latest_at: float
    failures: int = 0
    record: Record = Factory(Record)

    @property
    def seconds(self) -> float:
        return self.latest_at - self.since


class Waits:
    """How long each job has waited for one kind of thing.

    It is not stored, so that the gateway's own downtime never uses up a turn's patience.
    """

    def __init__(self) -> None:
        self._by_job: dict[str, Wait] = {}

    def seconds(self, job_id: str, now: float) -> float:
        return now - self._by_job[job_id].since if job_id in self._by_job else 0

    def note(self, job_id: str, now: float, *, has_failed: bool) -> Wait:
        wait = self._by_job.pop(job_id, Wait(now, now))
        wait = self._by_job[job_id] = evolve(
            wait, latest_at=now, failures=wait.failures + has_failed
        )
        # Those that another gateway has finished.
        while now - self._by_job[oldest := next(iter(self._by_job))].latest_at > _FORGET_SECONDS:
            del self._by_job[oldest]
        return wait

    def note_refusal(self, job_id: str, now: float, *, was_reached: bool, was_well: bool) -> Wait:
        wait = self.note(job_id, now, has_failed=True)
        record = wait.record.after(was_reached=was_reached, was_well=was_well)
        self._by_job[job_id] = evolve(wait, record=record)
        return self._by_job[job_id]

    def end(self, job_id: str) -> None:
        self._by_job.pop(job_id, None)


@define
class Resources:
    agents: Mapping[str, Agent]
    store: Store
    clock: Clock
    limits: Limits
    held_questions: HeldQuestions
    absences: dict[str, Absence | None] = Factory(dict)
    """By agent."""
    agent_waits: Waits = Factory(Waits)
    fetch_waits: Waits = Factory(Waits)
