"""A link to a room or an event, as an operator pastes it: matrix.to's, a client's own, or a URI.

https://spec.matrix.org/latest/appendices/#uris
"""

import re
from typing import NamedTuple
from urllib.parse import unquote

from attrs import evolve

from threadwise.domain.inputs.text import one_line
from threadwise.domain.routing.targets import Target, UnknownTarget, with_ids

_LINK = re.compile(r"#/(?:room/)?((?:[!#]|%2[13])[^/?]+)(?:/((?:\$|%24)[^?&]+))?")
_URI = re.compile(r"matrix:(r|roomid)/([^/?]+)(?:/e/([^?#]+))?")


class _Place(NamedTuple):
    room: str
    event: str | None


def event_ids(pasted: str) -> list[str]:
    place = _place(pasted)
    return [place.event] if place and place.event else []


def resolved(target: Target) -> Target:
    """A link names its room too, so `to` may be left out, or be the link."""
    places = map(_place, (target.to, target.thread, target.reply_to))
    rooms = [place.room for place in places if place]
    if place := _place(target.to):
        target = evolve(target, to=None, thread=target.thread if target.post else place.event)
    ids = {room for room in rooms if room.startswith("!")} | ({target.to} if target.to else set())
    if len(ids) > 1:
        raise UnknownTarget(
            f"the target names several rooms: {one_line(', '.join(sorted(ids)), 600)}"
        )
    if rooms and not ids:
        problem = f"the link names its room by the alias {one_line(rooms[0])}"
        raise UnknownTarget(f'{problem}; give the room\'s id ("!...") in `to`')
    return evolve(with_ids(target, event_ids), to=next(iter(ids), None))


def _place(pasted: str | None) -> _Place | None:
    pasted = (pasted or "").strip()
    if link := _LINK.search(pasted):
        return _Place(unquote(link[1]), link[2] and unquote(link[2]))
    if uri := _URI.match(pasted):
        sigil = "#" if uri[1] == "r" else "!"
        return _Place(sigil + unquote(uri[2]), uri[3] and f"${unquote(uri[3])}")
    return None
