"""The page of what failed, waits or was sent, and its Retry button."""

from urllib.parse import urlencode

from aiohttp import web

from threadwise.app.operations import reports
from threadwise.app.runtime.service import Service
from threadwise.app.web import pages
from threadwise.app.web.frame import Frame
from threadwise.app.web.reading import form, number
from threadwise.domain.audit.records import JobRecord
from threadwise.domain.inputs.text import encodable
from threadwise.ports.records import Records

PAGE = 50


class Outbox:
    def __init__(self, service: Service, records: Records, frame: Frame) -> None:
        self._service = service
        self._records = records
        self._frame = frame

    async def page(self, request: web.Request) -> web.Response:
        failed, delayed = (number(request, name) or 0 for name in ("failed", "delayed"))
        return await self._frame.page(
            request,
            "outbox",
            failed=await self._records.failures(PAGE, failed),
            delayed=await self._records.delays(PAGE, delayed),
            sends=await self._records.latest_sends(PAGE),
            described=reports.job,
            length=PAGE,
        )

    async def retry(self, request: web.Request) -> web.Response:
        """A page's form says which failure it has `seen`. By a second click there may be another."""
        place = {name: n for name in ("of", "failed") if (n := number(request, name))}
        fields = await form(request)
        job_id, seen = encodable(fields.get("job", "")), fields.get("seen")
        job = await self._records.job(job_id) if seen else None
        is_outdated = job is not None and seen != _version(job)
        if not is_outdated and await self._records.retry(job_id):
            self._service.wake()
            did = "retry"
        elif job and not job.is_retracted:
            did = "retry-again"
        else:
            raise web.HTTPConflict(
                text="That has not failed, has been retried already, or its message is gone."
            )
        page = "conversation" if "of" in place else "outbox"
        if "of" in place and job and job.message_seq:
            place["at"] = job.message_seq
        return pages.see_other(f"{page}?{urlencode({**place, 'did': did})}")


def _version(job: JobRecord) -> str:
    """A retry renews the time, and adds an attempt if it asks the agent."""
    return f"{reports.time(job.created_at)} {job.attempts}"
