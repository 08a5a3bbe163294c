"""Files from the person's disk, and onto it."""

import mimetypes
import re
import tempfile
from itertools import count
from pathlib import Path

from threadwise.domain.conversation.turn import File
from threadwise.domain.inputs.text import encodable

_UNSAFE = re.compile(r"[^\w.+-]+")
_MAX_NAME_CHARACTERS = 60  # of up to four bytes each, and a name has 255


def read_file(name: str, max_bytes: int) -> File:
    """Raises ValueError, with the cause."""
    try:
        path = Path(name).expanduser()
        size = path.stat().st_size
        if not path.is_file():
            raise ValueError("it is not a regular file")
        if size > max_bytes:
            raise ValueError(f"it has {size:,} bytes, and inbound_file_bytes leaves {max_bytes:,}")
        data = path.read_bytes()
    except OSError as error:
        raise ValueError(error.strerror) from None
    except RuntimeError:
        raise ValueError("it starts with ~ and the name of no user") from None
    media_type, packing = mimetypes.guess_type(path)
    is_known = media_type and not packing
    return File(
        encodable(path.name), data, str(media_type) if is_known else "application/octet-stream"
    )


class Downloads:
    """A private folder, which is made for the first file and outlasts the chat."""

    def __init__(self) -> None:
        self._folder: Path | None = None

    def save(self, file: File) -> Path:
        self._folder = self._folder or Path(tempfile.mkdtemp(prefix="threadwise-chat-"))
        name = _UNSAFE.sub("_", file.name)[-_MAX_NAME_CHARACTERS:].lstrip("._") or "file"
        first = self._folder / name
        paths = (first.with_stem(f"{first.stem}-{n}") if n > 1 else first for n in count(1))
        path = next(each for each in paths if not each.exists())
        with path.open("xb") as saved:
            saved.write(file.data)
        return path
