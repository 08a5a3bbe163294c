"""The folder in which a command finds the rest of its turn, and leaves the files of its answer."""

import json
import mimetypes
from pathlib import Path

from attrs import asdict, evolve

from threadwise.adapters.agents.files import name_on_disk
from threadwise.domain.conversation.answer import MAX_FILE_BYTES, MAX_FILES, BadOutput
from threadwise.domain.conversation.turn import File, Turn
from threadwise.domain.inputs.text import encodable, one_line


def lay_out(folder: Path, turn: Turn, preamble: str) -> None:
    (folder / "in").mkdir()
    (folder / "out").mkdir()
    (folder / "preamble.txt").write_text(encodable(preamble), encoding="utf-8")
    described = asdict(evolve(turn, state=None, message=evolve(turn.message, files=())))
    described["message"]["files"] = files = []
    for number, file in enumerate(turn.message.files, start=1):
        # With a number first, the name is unique and no flag.
        path = folder / "in" / f"{number}-{name_on_disk(file)}"
        path.write_bytes(file.data)
        files.append({"name": file.name, "media_type": file.media_type, "path": str(path)})
    (folder / "turn.json").write_text(json.dumps(described), encoding="utf-8")


def collect_files(folder: Path) -> list[File]:
    paths = sorted((folder.resolve() / "out").glob("*"))
    for path in paths:
        # A program in a container must not have the gateway read a file outside for it.
        if not path.is_file() or path.resolve() != path:
            raise BadOutput(f"out/{one_line(path.name)} is a link, a folder or else no plain file")
    if len(paths) > MAX_FILES or sum(path.stat().st_size for path in paths) > MAX_FILE_BYTES:
        raise BadOutput(f"out/ holds over {MAX_FILES} files or {MAX_FILE_BYTES >> 20} MiB")
    return [File(path.name, path.read_bytes(), _media_type(path)) for path in paths]


def _media_type(path: Path) -> str:
    media_type, compression = mimetypes.guess_type(path)
    return media_type if media_type and not compression else "application/octet-stream"
