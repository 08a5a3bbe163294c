"""Trying failed turns and sends again, and erasing a session or a person."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain

from threadwise.app.operations.platforms import read_reference
from threadwise.domain.audit.records import JobRecord
from threadwise.domain.inputs.wire import Json
from threadwise.ports.records import Records


async def retryable(records: Records) -> list[JobRecord]:
    return [job for job in await records.failed() if job.can_be_retried]


async def _jobs_named(records: Records, reference: str) -> list[JobRecord]:
    """One job, or those of one message. A sender, session or channel names none."""
    found = await records.find(read_reference(reference), limit=0)
    jobs = [*(job for trace in found.traces for job in trace.jobs), *found.sends]
    return [job for job in jobs if job.id == reference] or jobs


async def retry(records: Records, references: Sequence[str]) -> Json:
    """Without references, everything that has failed."""
    named = {each: await _jobs_named(records, each) for each in references}
    chosen = chain(*named.values()) if references else await retryable(records)
    # One at a time, so that a running gateway is never held up for long.
    retried = [job.id for job in chosen if job.can_be_retried and await records.retry(job.id)]
    unknown = [each for each in named if not any(job.can_be_retried for job in named[each])]
    deleted = [each for each in unknown if any(job.is_retracted for job in named[each])]
    return {"retried": retried, "unknown": unknown} | ({"deleted": deleted} if deleted else {})


async def forget(
    records: Records, session: str | None, person: str | None, dry_run: bool
) -> tuple[Counter[str], bool]:
    """What was erased, and whether its copies are gone too."""
    erased = await records.erase(session, read_reference(person) if person else None, dry_run)
    return +erased, dry_run or await records.scrub()
