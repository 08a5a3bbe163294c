"""The inspector's pages."""

from collections.abc import Sequence

from aiohttp import web

from threadwise.app.operations import reports
from threadwise.app.operations.platforms import read_reference
from threadwise.app.web.frame import Frame
from threadwise.app.web.indexing import Indexer
from threadwise.app.web.reading import number
from threadwise.domain.audit.conversations import ConversationPage, Position, Shown
from threadwise.domain.inputs.text import one_line
from threadwise.domain.inputs.wire import Json
from threadwise.ports.records import Records

PAGE = 50
MESSAGES_SHOWN = 200
_MAX_QUERY_CHARACTERS = 500


class Inspector:
    def __init__(self, records: Records, frame: Frame, indexer: Indexer) -> None:
        self._records = records
        self._frame = frame
        self._indexer = indexer

    async def conversations(self, request: web.Request) -> web.Response:
        query = _query(request)
        before, sends_before = number(request, "before"), number(request, "sends_before")
        named = read_reference(query) if query else None
        backlog = await self._indexer.catch_up() if query else 0
        listing = await self._records.conversations(named, before, PAGE, sends_before)
        sends = list(map(reports.job, listing.sends))
        return await self._frame.page(
            request, "conversations", listing=listing, sends=sends, query=query, backlog=backlog
        )

    async def conversation(self, request: web.Request) -> web.Response:
        seq, at, until, since = (number(request, name) for name in ("of", "at", "until", "since"))
        position = Position(at=at, until=until, since=since)
        shown = await self._records.conversation(seq or 0, position, MESSAGES_SHOWN)
        if shown is None:
            raise web.HTTPNotFound(text="There is no such conversation; it may have expired.")
        return await self._frame.page(
            request,
            "conversation",
            of=seq,
            at=at,
            shown=shown,
            tree=_tree(shown),
            opens_at_end=at is None and since is None,
            query=_query(request),
        )


def _query(request: web.Request) -> str:
    return one_line(request.query.get("q", ""), _MAX_QUERY_CHARACTERS)


def _node(shown: Shown) -> Json:
    return reports.message(shown.trace) | {
        "seq": shown.trace.message.seq,
        "sender_name": shown.sender_name,
        "heading": shown.heading,
        "change": shown.change,
    }


def _tree(page: ConversationPage) -> Sequence[Json]:
    """Messages and sends in the order of time. Below a thread's root hangs all that followed it."""
    nodes = [(each.trace.message.received_at, _node(each)) for each in page.messages]
    nodes += [(send.created_at, {"jobs": [reports.job(send)]}) for send in page.sends]
    nodes.sort(key=lambda pair: pair[0])
    first, *rest = [node | {"replies": ()} for _, node in nodes]
    has_root = page.summary.latest.trace.message.thread and not page.earlier
    return [first | {"replies": rest}] if has_root else [first, *rest]
