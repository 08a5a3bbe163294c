"""What a request says."""

from collections.abc import Mapping

from aiohttp import web


async def form(request: web.Request) -> Mapping[str, str]:
    if request.content_type != "application/x-www-form-urlencoded":
        return {}
    try:
        return {name: str(value) for name, value in (await request.post()).items()}
    except (LookupError, ValueError):  # its charset
        return {}


def number(request: web.Request, name: str) -> int | None:
    text = request.query.get(name)
    if text is not None and not (text.isdecimal() and len(text) < 19):
        raise web.HTTPBadRequest(text=f"`{name}` must be a whole number.")
    return None if text is None else int(text)
