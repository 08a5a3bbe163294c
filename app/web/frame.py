"""What surrounds every page: the navigation, the accounts, and a word on what was just done."""

from http import HTTPStatus

from aiohttp import web
from aiohttp.typedefs import Handler

from threadwise.app.runtime.service import Service
from threadwise.app.web import pages
from threadwise.app.web.access import Access
from threadwise.ports.records import Records

# A link can only pick one, so that nobody's words appear as the inspector's own.
_CONFIRMATIONS = {
    "retry": "It was queued for another try.",
    "retry-again": "It has been retried since you saw it fail, so it was not queued twice.",
    "send": "The draft is approved, and leaves as it was shown.",
    "discard": "The draft is discarded.",
    "pause": "The session is paused.",
    "resume": "The session is resumed.",
}


class Frame:
    def __init__(self, service: Service, records: Records, access: Access) -> None:
        self._service = service
        self._records = records
        self._access = access

    async def page(self, request: web.Request, name: str, **values: object) -> web.Response:
        accounts = await self._records.accounts(list(self._service.connections))
        return self._render(request, name, accounts=accounts, **values)

    @web.middleware
    async def errors(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """Browsers get a page. It reads no store, which may be down or not theirs to see."""
        try:
            return await handler(request)
        except web.HTTPError as error:
            if "text/html" not in request.headers.get("Accept", ""):
                raise
            is_unrouted = request.match_info.http_exception is not None
            problem = "There is no page at this address." if is_unrouted else error.text
            title = HTTPStatus(error.status).phrase
            response = self._render(request, "error", accounts=[], title=title, problem=problem)
            response.set_status(error.status)
            if "Allow" in error.headers:
                response.headers["Allow"] = error.headers["Allow"]
            return response

    def _render(self, request: web.Request, name: str, **values: object) -> web.Response:
        return pages.render(
            f"{name}.html",
            **{"query": ""} | values,
            page=name,
            root="../" * (request.rel_url.raw_path.count("/") - 1),
            confirmation=_CONFIRMATIONS.get(request.query.get("did", "")),
            signature=self._access.form_signature(request),
        )
