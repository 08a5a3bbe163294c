"""A step as the content of an `m.room.message`."""

from collections.abc import Collection
from html import escape
from io import BytesIO
from typing import cast

from threadwise.adapters.markdown import to_html
from threadwise.domain.conversation.turn import File
from threadwise.domain.delivery.layout import PartKind
from threadwise.domain.delivery.splitting import wire_size
from threadwise.domain.delivery.steps import Action, Step
from threadwise.domain.inputs.text import shorten
from threadwise.domain.inputs.wire import Json
from threadwise.domain.matrix.events import AUTOMATED, STEP_KEY
from threadwise.domain.matrix.rules import MatrixEnvelope

MAX_HTML_BYTES = 28_000
MAX_MENTIONS = 50
_EDIT_FALLBACK_CHARACTERS = 150

# An empty m.mentions keeps "@room" in the text from pinging anybody.
_ALWAYS: Json = {"m.mentions": {}, AUTOMATED: True}


def text_content(step: Step, members: Collection[str] = ()) -> Json:
    """Of the part's mentions only `members` are notified. No earlier text of it had any."""
    text = step.part.text
    user_ids = [user for user in step.part.mentions if user in members][:MAX_MENTIONS]
    common = _ALWAYS | ({"m.mentions": {"user_ids": user_ids}} if user_ids else {})
    room_for_html = MAX_HTML_BYTES - 2 * sum(wire_size(user) + 4 for user in user_ids)
    msgtype = "m.notice" if step.part.kind is PartKind.NOTICE else "m.text"
    content = {"msgtype": msgtype, "body": text} | common | formatting(text, room_for_html)
    if step.action is Action.EDIT:
        fallback = f"* {shorten(text, _EDIT_FALLBACK_CHARACTERS)}"
        content = {"msgtype": msgtype, "body": fallback, "m.new_content": content} | common
    return content


def formatting(markdown: str, max_bytes: int = MAX_HTML_BYTES) -> Json:
    """Nothing for a plain line, or for HTML that would not fit."""
    html = to_html(markdown)
    if html == f"<p>{escape(markdown, quote=False)}</p>" or wire_size(html) > max_bytes:
        return {}
    return {"format": "org.matrix.custom.html", "formatted_body": html}


def file_content(file: File, location: Json) -> Json:
    kind = file.media_type.partition("/")[0]
    dimensions = _dimensions(file.data) if kind == "image" else {}
    return {
        "msgtype": f"m.{kind}" if kind in ("image", "audio", "video") else "m.file",
        "body": file.name,
        "filename": file.name,
        "info": {"mimetype": file.media_type, "size": len(file.data)} | dimensions,
        **location,
        **_ALWAYS,
    }


def _dimensions(picture: bytes) -> Json:
    """As it is shown, so turned as its EXIF says. Clients keep that much room while it loads."""
    import imagesize

    width, height = imagesize.get(BytesIO(picture))
    # An event takes neither fractions nor huge numbers, and an SVG can claim both.
    is_known = all(1 <= side < 2**31 for side in (width, height))
    return {"w": round(width), "h": round(height)} if is_known else {}


def reaction_content(step: Step) -> Json:
    """Marked as a bot's, so that it answers no other bot's question."""
    return in_the_clear(step) | {AUTOMATED: True}


def in_the_clear(step: Step) -> Json:
    """What the server must see even in an encrypted room."""
    relates_to = cast(MatrixEnvelope, step.envelope)["relates_to"]
    return {STEP_KEY: step.key} | ({"m.relates_to": relates_to} if relates_to else {})
