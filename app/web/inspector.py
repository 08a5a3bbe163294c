"""The inspector's pages."""

from collections.abc import Sequence

from aiohttp import web

from threadwise.app.operations import reports
from threadwise.app.operations.platforms import read_reference
from threadwise.app.web.frame import Frame
from threadwise.app.web.reading import number
from threadwise.domain.audit.records import Found
from threadwise.domain.inputs.text import one_line
from threadwise.domain.inputs.wire import Json
from threadwise.ports.records import Records

PAGE = 50
MESSAGES_SHOWN = 200
_MAX_QUERY_CHARACTERS = 500


class Inspector:
    def __init__(self, records: Records, frame: Frame) -> None:
        self._records = records
        self._frame = frame

    async def conversations(self, request: web.Request) -> web.Response:
        query = one_line(request.query.get("q", ""), _MAX_QUERY_CHARACTERS)
        before = number(request, "before")
        named = read_reference(query) if query else None
        listing = await self._records.conversations(named, before, PAGE)
        return await self._frame.page(request, "conversations", listing=listing, query=query)

    async def conversation(self, request: web.Request) -> web.Response:
        seq, until = number(request, "of") or 0, number(request, "until")
        found = await self._records.conversation(seq, until, MESSAGES_SHOWN)
        if not found.traces:
            raise web.HTTPNotFound(text="There is no such conversation; it may have expired.")
        first = found.traces[0].message.seq
        is_cut = len(found.traces) == MESSAGES_SHOWN
        earlier = f"conversation?of={seq}&until={first - 1}" if is_cut else None
        return await self._frame.page(
            request, "conversation", of=seq, tree=_tree(found), earlier=earlier
        )


def _tree(found: Found) -> Sequence[Json]:
    """Messages and sends in the order of time. Below a thread's root hangs all that followed it."""
    nodes = [(trace.message.received_at, reports.message(trace)) for trace in found.traces]
    nodes += [(send.created_at, {"jobs": [reports.job(send)]}) for send in found.sends]
    nodes.sort(key=lambda pair: pair[0])
    first, *rest = [node | {"replies": ()} for _, node in nodes]
    return [first | {"replies": rest}] if found.traces[-1].message.thread else [first, *rest]
