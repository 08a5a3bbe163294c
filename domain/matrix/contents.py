"""Each kind of Matrix message as text and files.

https://spec.matrix.org/latest/client-server-api/#mroommessage-msgtypes, and the proposals for
polls (MSC3381), locations (MSC3488, MSC3672), galleries (MSC4274) and
extensible events (MSC1767).
"""

from threadwise.domain.conversation.turn import RemoteFile
from threadwise.domain.inputs.wire import Json, dict_at, list_at, text_at
from threadwise.domain.matrix.formatted import inline_pictures, only_in_html

STICKER = "m.sticker"
POLLS = ("m.poll.start", "org.matrix.msc3381.poll.start")

_MEDIA = ("m.image", "m.audio", "m.video", "m.file")
_GALLERIES = ("m.gallery", "dm.filament.gallery")
_LOCATIONS = ("m.location", "org.matrix.msc3488.location")
_LIVE_LOCATIONS = ("m.beacon_info", "org.matrix.msc3672.beacon_info")
_TEXTS = ("body", "m.text", "org.matrix.msc1767.text", "m.message", "org.matrix.msc1767.message")
_ANY_TYPE = "application/octet-stream"


def text_and_files(kind: str, content: Json) -> tuple[str, tuple[RemoteFile, ...]]:
    """What was typed and attached. `kind` is the event's type."""
    body, msgtype = _text(content), text_at(content, "msgtype")
    if kind == STICKER and content:
        return f"(sticker: {body})", (_file(content),)
    if starts_live_location(kind, content):
        about = text_at(content, "description")
        return f"(live location, whose positions cannot be read) {about}".strip(), ()
    if poll := next(filter(None, (dict_at(content, key) for key in ("m.poll", *POLLS))), None):
        options = [f"- {_text(option)}" for option in list_at(poll, "answers")]
        return "\n".join([f"(poll) {_text(poll.get('question')) or body}", *options]), ()
    if msgtype in _GALLERIES:
        return body, tuple(_file(dict_at(item)) for item in list_at(content, "itemtypes"))
    if msgtype in _MEDIA:
        # The body is a caption only when a different file name stands beside it.
        file = _file(content)
        return ("" if body == file.name else body), (file,)
    html = text_at(content, "formatted_body")
    pictures = inline_pictures(html) if "mxc://" in html else {}
    return body, tuple(
        RemoteFile(name=name, media_type=_ANY_TYPE, source={"url": url})
        for url, name in pictures.items()
    )


def starts_live_location(kind: str, content: Json) -> bool:
    return kind in _LIVE_LOCATIONS and content.get("live") is True


def with_the_rest(text: str, content: Json) -> str:
    """The text, and after it what clients show although the body does not have it."""
    body, html = _text(content), text_at(content, "formatted_body")
    lines = only_in_html(html, body) if html else []
    places = [
        text_at(content, "geo_uri"),
        *(text_at(content, key, part) for key in _LOCATIONS for part in ("uri", "description")),
    ]
    if missing := [place for place in dict.fromkeys(places) if place not in body]:
        lines.append(f"(location: {', '.join(missing)})")
    return "\n".join(filter(None, [text, *lines]))


def _text(block: object) -> str:
    """An extensible event has its text as a string, or as a list of renderings."""
    for key in _TEXTS:
        plain = (
            text_at(each, "body")
            for each in list_at(block, key)
            if text_at(each, "mimetype") in ("", "text/plain")
        )
        if text := text_at(block, key) or next(plain, ""):
            return text
    return ""


def _file(content: Json) -> RemoteFile:
    return RemoteFile(
        name=text_at(content, "filename") or text_at(content, "body"),
        media_type=text_at(content, "info", "mimetype") or _ANY_TYPE,
        source=_source(content),
    )


def _source(content: Json) -> Json:
    """Where a file is, and for an encrypted one, how to read it."""
    if not (file := dict_at(content, "file")):
        return {"url": text_at(content, "url")}
    return {
        "url": text_at(file, "url"),
        "key": {"k": text_at(file, "key", "k")},
        "iv": text_at(file, "iv"),
        "hashes": {"sha256": text_at(file, "hashes", "sha256")},
    }
