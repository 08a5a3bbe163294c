"""What the kinds of agent need to know about a file."""

from mimetypes import guess_extension

from threadwise.domain.conversation.turn import File
from threadwise.domain.inputs.text import one_line

_IMAGE_TYPES = frozenset({"image/png", "image/jpeg", "image/gif", "image/webp"})
_NAME_BYTES = 200


def is_image(file: File) -> bool:
    """Of a type that models take."""
    return file.media_type in _IMAGE_TYPES


def is_text(file: File) -> bool:
    return file.media_type.startswith("text/") or file.media_type == "application/json"


def name_for(media_type: str, stem: str = "file") -> str:
    """For an agent's file that has none. People's programs go by the extension."""
    return stem + (guess_extension(media_type) or "")


def name_on_disk(file: File) -> str:
    """The sender chose the name. Its end is kept, for the extension."""
    name = (
        one_line(file.name, 1000).replace("/", "_").encode()[-_NAME_BYTES:].decode(errors="ignore")
    )
    return name if name.strip(".") else "file"
