"""A link to an event, as an operator pastes it: matrix.to's, a client's own, or a matrix: URI.

https://spec.matrix.org/latest/appendices/#uris
"""

import re
from urllib.parse import unquote

from attrs import evolve

from threadwise.domain.inputs.text import one_line
from threadwise.domain.routing.targets import Target, UnknownTarget, with_ids

_LINK = re.compile(r"#/(?:room/)?([^/]+)/((?:\$|%24)[^?&]+)")
_URI = re.compile(r"matrix:(r|roomid)/([^/]+)/e/([^?#]+)")


def event_ids(pasted: str) -> list[str]:
    return [event for _, event in _places(pasted)]


def resolved(target: Target) -> Target:
    """A link names its room too, so `to` may be left out."""
    links = (text.strip() for text in (target.thread, target.reply_to) if text)
    rooms = [room for link in links for room, _ in _places(link)]
    ids = {room for room in rooms if room.startswith("!")} | ({target.to} if target.to else set())
    if len(ids) > 1:
        raise UnknownTarget(
            f"the target names several rooms: {one_line(', '.join(sorted(ids)), 600)}"
        )
    if rooms and not ids:
        problem = f"the link names its room by the alias {one_line(rooms[0])}"
        raise UnknownTarget(f'{problem}; give the room\'s id ("!...") in `to`')
    return evolve(with_ids(target, event_ids), to=next(iter(ids), None))


def _places(pasted: str) -> list[tuple[str, str]]:
    """The room and the event, if it is a link to one."""
    if link := _LINK.search(pasted):
        return [(unquote(link[1]), unquote(link[2]))]
    if uri := _URI.match(pasted):
        return [(f"{'#' if uri[1] == 'r' else '!'}{unquote(uri[2])}", f"${unquote(uri[3])}")]
    return []
