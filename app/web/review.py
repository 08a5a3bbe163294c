"""The page of waiting drafts and paused sessions, and its buttons."""

from urllib.parse import quote

from aiohttp import web

from threadwise.app.runtime.service import Service
from threadwise.app.web import pages
from threadwise.app.web.frame import Frame
from threadwise.app.web.reading import form, number
from threadwise.domain.audit.drafts import Decision, outcome
from threadwise.domain.audit.records import PauseChange
from threadwise.domain.inputs.text import encodable, one_line
from threadwise.ports.records import Records

PAGE = 50
_MAX_NOTE_CHARACTERS = 2_000
_DECISIONS: dict[str, Decision] = {"send": "send", "discard": "discard"}
_OUTCOMES = {"send": "approved", "discard": "discarded"}


class Review:
    def __init__(self, service: Service, records: Records, frame: Frame) -> None:
        self._service = service
        self._records = records
        self._frame = frame

    async def page(self, request: web.Request) -> web.Response:
        skip = number(request, "skip") or 0
        drafts = await self._records.waiting_drafts(PAGE + 1, skip)
        return await self._frame.page(
            request,
            "review",
            drafts=drafts[:PAGE],
            later=skip + PAGE if drafts[PAGE:] else None,
            paused=await self._records.paused(),
        )

    async def draft_file(self, request: web.Request) -> web.Response:
        """As a download, so that no browser runs what is in it."""
        job_id, place = encodable(request.query.get("draft", "")), number(request, "number") or 0
        if (file := await self._records.draft_file(job_id, place)) is None:
            raise web.HTTPNotFound(text="No waiting draft has that file.")
        disposition = f"attachment; filename*=UTF-8''{quote(encodable(file.name), safe='')}"
        return web.Response(body=file.data, headers={"Content-Disposition": disposition})

    async def decide(self, request: web.Request) -> web.Response:
        """From a page, which has `seen` the draft, the same decision twice is no conflict."""
        fields = await form(request)
        job_id = encodable(fields.get("draft", ""))
        if (decision := _DECISIONS.get(fields.get("decision", ""))) is None:
            raise web.HTTPBadRequest(text="`decision` must be send or discard.")
        if not await self._records.decide(job_id, decision):
            job = await self._records.job(job_id)
            fate = outcome(job.draft) if job and job.draft else None
            if not ("seen" in fields and fate == _OUTCOMES[decision]):
                became = f" ({fate.replace('_', ' ')})" if fate else ""
                raise web.HTTPConflict(
                    text=f"That draft no longer waits{became}. Nothing was changed."
                )
        self._service.wake()
        return pages.see_other(f"review?did={decision}")

    async def pause(self, request: web.Request) -> web.Response:
        note = one_line((await form(request)).get("note", ""), _MAX_NOTE_CHARACTERS)
        change = await self._records.pause(await _session(request), encodable(note))
        return self._after("pause", change)

    async def resume(self, request: web.Request) -> web.Response:
        return self._after("resume", await self._records.resume(await _session(request)))

    def _after(self, did: str, change: PauseChange | None) -> web.Response:
        if change is None:
            raise web.HTTPNotFound(text="There is no such session. Each message shows its own.")
        self._service.wake()
        return pages.see_other(f"review?did={did}")


async def _session(request: web.Request) -> str:
    return encodable((await form(request)).get("session", "").strip())
