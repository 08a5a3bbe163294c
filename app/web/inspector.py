"""The inspector's pages."""

from collections.abc import Sequence
from urllib.parse import quote

from aiohttp import web

from threadwise.app.operations import reports
from threadwise.app.operations.platforms import read_reference
from threadwise.app.runtime.service import Service
from threadwise.app.web import pages
from threadwise.app.web.access import Access, form
from threadwise.domain.audit.records import Found, PauseChange
from threadwise.domain.inputs.text import encodable, one_line
from threadwise.domain.inputs.wire import Json
from threadwise.ports.records import Records

PAGE = 50
MESSAGES_SHOWN = 200
_MAX_QUERY_CHARACTERS = 500
_MAX_NOTE_CHARACTERS = 2_000


class Inspector:
    def __init__(self, service: Service, records: Records, access: Access) -> None:
        self._service = service
        self._records = records
        self._access = access

    async def conversations(self, request: web.Request) -> web.Response:
        query = one_line(request.query.get("q", ""), _MAX_QUERY_CHARACTERS)
        before = _number(request, "before")
        named = read_reference(query) if query else None
        listing = await self._records.conversations(named, before, PAGE)
        return await self._page(request, "conversations", listing=listing, query=query)

    async def conversation(self, request: web.Request) -> web.Response:
        seq, until = _number(request, "of") or 0, _number(request, "until")
        found = await self._records.conversation(seq, until, MESSAGES_SHOWN)
        if not found.traces:
            raise web.HTTPNotFound(text="There is no such conversation; it may have expired.")
        first = found.traces[0].message.seq
        is_cut = len(found.traces) == MESSAGES_SHOWN
        earlier = f"conversation?of={seq}&until={first - 1}" if is_cut else None
        return await self._page(request, "conversation", of=seq, tree=_tree(found), earlier=earlier)

    async def outbox(self, request: web.Request) -> web.Response:
        troubles = await self._records.troubles([], PAGE)
        sends = await self._records.latest_sends(PAGE)
        groups = {"failed": troubles.failed, "delayed": troubles.delayed, "sends": sends}
        described = {
            name: [(job.message_seq, reports.job(job)) for job in jobs]
            for name, jobs in groups.items()
        }
        return await self._page(request, "outbox", **described)

    async def retry(self, request: web.Request) -> web.Response:
        conversation = _number(request, "of")
        job_id = encodable((await form(request)).get("job", ""))
        if not await self._records.retry(job_id):
            raise web.HTTPConflict(text="That has not failed, or has been retried already.")
        self._service.wake()
        return pages.see_other(f"conversation?of={conversation}" if conversation else "outbox")

    async def review(self, request: web.Request) -> web.Response:
        skip = _number(request, "skip") or 0
        drafts = await self._records.waiting_drafts(PAGE + 1, skip)
        return await self._page(
            request,
            "review",
            drafts=drafts[:PAGE],
            later=skip + PAGE if drafts[PAGE:] else None,
            paused=await self._records.paused(),
        )

    async def draft_file(self, request: web.Request) -> web.Response:
        """As a download, so that no browser runs what is in it."""
        job_id, number = encodable(request.query.get("draft", "")), _number(request, "number") or 0
        if (file := await self._records.draft_file(job_id, number)) is None:
            raise web.HTTPNotFound(text="No waiting draft has that file.")
        disposition = f"attachment; filename*=UTF-8''{quote(encodable(file.name), safe='')}"
        return web.Response(body=file.data, headers={"Content-Disposition": disposition})

    async def decide(self, request: web.Request) -> web.Response:
        fields = await form(request)
        job_id = encodable(fields.get("draft", ""))
        match fields.get("decision"):
            case "send":
                was_waiting = await self._records.decide(job_id, "send")
            case "discard":
                was_waiting = await self._records.decide(job_id, "discard")
            case _:
                raise web.HTTPBadRequest(text="`decision` must be send or discard.")
        if not was_waiting:
            raise web.HTTPConflict(text="That draft no longer waits. Nothing was changed.")
        self._service.wake()
        return pages.see_other("review")

    async def pause(self, request: web.Request) -> web.Response:
        note = one_line((await form(request)).get("note", ""), _MAX_NOTE_CHARACTERS)
        return self._after(await self._records.pause(await _session(request), encodable(note)))

    async def resume(self, request: web.Request) -> web.Response:
        return self._after(await self._records.resume(await _session(request)))

    def _after(self, change: PauseChange | None) -> web.Response:
        if change is None:
            raise web.HTTPNotFound(text="There is no such session. Each message shows its own.")
        self._service.wake()
        return pages.see_other("review")

    async def _page(self, request: web.Request, name: str, **values: object) -> web.Response:
        return pages.render(
            f"{name}.html",
            **{"query": ""} | values,
            page=name,
            accounts=await self._records.accounts(list(self._service.connections)),
            signature=self._access.form_signature(request),
        )


async def _session(request: web.Request) -> str:
    return encodable((await form(request)).get("session", "").strip())


def _tree(found: Found) -> Sequence[Json]:
    """Messages and sends in the order of time. Below a thread's root hangs all that followed it."""
    nodes = [(trace.message.received_at, reports.message(trace)) for trace in found.traces]
    nodes += [(send.created_at, {"jobs": [reports.job(send)]}) for send in found.sends]
    nodes.sort(key=lambda pair: pair[0])
    first, *rest = [node | {"replies": ()} for _, node in nodes]
    return [first | {"replies": rest}] if found.traces[-1].message.thread else [first, *rest]


def _number(request: web.Request, name: str) -> int | None:
    text = request.query.get(name)
    if text is not None and not (text.isdecimal() and len(text) < 19):
        raise web.HTTPBadRequest(text=f"`{name}` must be a whole number.")
    return None if text is None else int(text)
