"""The routes, who may use them, and the socket."""

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from errno import EADDRINUSE
from os import strerror

from aiohttp import web
from aiohttp.typedefs import Handler

from threadwise.app.config.http import HttpServer
from threadwise.app.runtime.service import Service
from threadwise.app.runtime.tasks import background_tasks
from threadwise.app.web import pages
from threadwise.app.web.access import Access
from threadwise.app.web.frame import Frame
from threadwise.app.web.indexing import Indexer
from threadwise.app.web.inspector import Inspector
from threadwise.app.web.monitoring import Monitor
from threadwise.app.web.outbox import Outbox
from threadwise.app.web.review import Review
from threadwise.app.web.sends import Sends
from threadwise.domain.inputs.settings import ConfigError
from threadwise.ports.clock import Clock
from threadwise.ports.records import Records
from threadwise.ports.store import StoreError
from threadwise.ports.transport import TransportError

_MAX_FORM_BYTES = 2**16
_HEADERS = {
    "Content-Security-Policy": (
        f"default-src 'none'; style-src '{pages.STYLE_HASH}'; img-src data:; "
        "form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
    ),
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Server": "threadwise",
}


@asynccontextmanager
async def serving(
    settings: HttpServer,
    service: Service,
    open_records: Callable[[Clock], AbstractAsyncContextManager[Records]],
    outage: Callable[[], str | None],
    clock: Clock,
) -> AsyncIterator[None]:
    """`outage` is of the gateway's connection. Pages and probes have their own, and hold up nobody."""
    async with AsyncExitStack() as stack:
        for_pages = await stack.enter_async_context(open_records(clock))
        for_probes = await stack.enter_async_context(open_records(clock))
        indexer = Indexer(for_pages, clock)
        await stack.enter_async_context(background_tasks(indexer.run()))
        access = Access(settings.token, settings.port, clock)
        frame = Frame(service, for_pages, access)
        application = web.Application(
            middlewares=[frame.errors, _outages], client_max_size=_MAX_FORM_BYTES
        )
        application.on_response_prepare.append(_add_headers)
        application.add_routes(
            routes(
                access,
                Monitor(service, for_probes, outage),
                Sends(service),
                Inspector(for_pages, frame, indexer),
                Outbox(service, for_pages, frame),
                Review(service, for_pages, frame),
            )
        )
        runner = web.AppRunner(application, access_log=None, shutdown_timeout=1)
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        try:
            await web.TCPSite(runner, settings.host, settings.port).start()
        except (OSError, UnicodeError) as error:
            number = getattr(error, "errno", None) or 0
            cause = strerror(number) if number > 0 else "there is no such host"
            problem = f"cannot listen on {settings.host}:{settings.port}: {cause}"
            if number == EADDRINUSE:  # that may pass, so a supervisor should try again
                raise TransportError(f"http: {problem}") from None
            raise ConfigError([("http", problem)]) from None
        yield


def routes(
    access: Access,
    monitor: Monitor,
    sends: Sends,
    inspector: Inspector,
    outbox: Outbox,
    review: Review,
) -> list[web.RouteDef]:
    """All on one level, so that relative links work under any prefix of a proxy."""
    return [
        web.get("/healthz", monitor.health),
        web.get("/metrics", access.for_programs(monitor.metrics)),
        web.post("/send", access.for_programs(sends.post)),
        web.get("/", access.for_people(inspector.conversations)),
        web.get("/conversation", access.for_people(inspector.conversation)),
        web.get("/outbox", access.for_people(outbox.page)),
        web.post("/retry", access.for_people(outbox.retry)),
        web.get("/review", access.for_people(review.page)),
        web.get("/draft-file", access.for_people(review.draft_file)),
        web.post("/decide", access.for_people(review.decide)),
        web.post("/pause", access.for_people(review.pause)),
        web.post("/resume", access.for_people(review.resume)),
        web.post("/login", access.log_in),
        web.post("/logout", access.for_people(access.log_out)),
    ]


@web.middleware
async def _outages(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except StoreError:
        raise web.HTTPServiceUnavailable(text="The store cannot be used just now.") from None


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
