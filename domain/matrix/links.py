"""Links to events. https://spec.matrix.org/latest/appendices/#uris"""

import re
from urllib.parse import unquote

from threadwise.domain.chat.message import ChatMessage
from threadwise.domain.inputs.wire import Json, dict_at, text_at
from threadwise.domain.matrix.events import RoomEvent, as_edited, read_message, related, replied_to
from threadwise.domain.matrix.mentions import without_legacy_quote

# On matrix.to, on a web client's own address, or as a URI. Old rooms' ids end in a server's name.
_EVENT_LINK = re.compile(
    r"(?:/#/(?:room/)?[!#][^/\s]{1,255}/\$|matrix:r(?:oomid)?/[^/\s]{1,255}/e/)"
    r"([\w+-]{1,254}(?::[\w.-]{0,253}\w)?)"
)


def linked_to(event: Json) -> list[str]:
    """The ids of the events that it links to, besides the one that it replies to."""
    content = dict_at(event, "content", "m.new_content") or dict_at(event, "content")
    html = text_at(content, "formatted_body").rpartition("</mx-reply>")[2]
    text = f"{without_legacy_quote(text_at(content, 'body'))} {html}"
    ids = dict.fromkeys(f"${each}" for each in _EVENT_LINK.findall(unquote(text)))
    return [each for each in ids if each != replied_to(event)]


def linked_messages(event: RoomEvent, user_id: str) -> tuple[ChatMessage | None, ...]:
    """What it points at and has not as its `parent`, with None for whatever was not found."""
    is_edit = related(event.event, "m.replace")
    found = [*event.linked, *([event.parent] if event.parent and is_edit else [])]
    lacks_parent = replied_to(event.event) and not event.parent
    lacks_some = lacks_parent or len(event.linked) < len(linked_to(event.event))
    messages = [read_message(as_edited(each), event.room, user_id) for each in found]
    return (*messages, None) if lacks_some else tuple(messages)
