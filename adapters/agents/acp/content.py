"""Content blocks, to and from text and files: https://agentclientprotocol.com/protocol/content"""

from base64 import b64encode
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote, unquote

from acp import schema

from threadwise.adapters.agents.files import is_image, is_text, name_for, name_on_disk
from threadwise.domain.conversation.answer import read_file
from threadwise.domain.conversation.turn import File

Block = (
    schema.TextContentBlock
    | schema.ImageContentBlock
    | schema.AudioContentBlock
    | schema.ResourceContentBlock
    | schema.EmbeddedResourceContentBlock
)


def texts(text: str) -> list[Block]:
    """Models refuse a block that is empty."""
    return [schema.TextContentBlock(text=text)] if text else []


def attached(
    files: Sequence[File], accepted: schema.PromptCapabilities, folder: Path
) -> list[Block]:
    return [
        _embedded(file, accepted) or _linked(file, folder / str(number))
        for number, file in enumerate(files, 1)
    ]


def _embedded(file: File, accepted: schema.PromptCapabilities) -> Block | None:
    """None unless the agent has said that it takes such a block."""
    uri, media_type = f"attachment:///{quote(file.name, safe='')}", file.media_type
    if accepted.image and is_image(file):
        return schema.ImageContentBlock(data=_base64(file), mime_type=media_type, uri=uri)
    if accepted.audio and media_type.startswith("audio/"):
        return schema.AudioContentBlock(data=_base64(file), mime_type=media_type)
    if accepted.embedded_context and is_text(file):
        text = file.data.decode(errors="replace")
        resource = schema.TextResourceContents(uri=uri, mime_type=media_type, text=text)
        return schema.EmbeddedResourceContentBlock(resource=resource)
    return None


def _linked(file: File, folder: Path) -> Block:
    """Every agent takes a link, and can turn its tools on the file. Many drop an embedded blob."""
    path = folder / name_on_disk(file)
    folder.mkdir()
    path.write_bytes(file.data)
    return schema.ResourceContentBlock(
        name=file.name, uri=path.as_uri(), mime_type=file.media_type, size=len(file.data)
    )


def output(block: Block) -> str | File:
    """Raises BadOutput. A link is never followed: it could name any file of the gateway's."""
    match block:
        case schema.TextContentBlock():
            return block.text
        case schema.ResourceContentBlock():
            return f"{block.name} ({block.uri})"
        case schema.ImageContentBlock() | schema.AudioContentBlock():
            name = name_for(block.mime_type, block.type)
            return read_file({"name": name, "data": block.data, "media_type": block.mime_type})
    resource = block.resource
    name = unquote(resource.uri.rpartition("/")[2])
    if isinstance(resource, schema.TextResourceContents):
        data = resource.text.encode(errors="replace")
        return File(name, data, resource.mime_type or "text/plain")
    return read_file({"name": name, "data": resource.blob, "media_type": resource.mime_type or ""})


def _base64(file: File) -> str:
    return b64encode(file.data).decode()
