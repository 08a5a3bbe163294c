"""Text and files as the parts of a message, both ways."""

from collections.abc import Iterator
from typing import Annotated, Literal

from ag_ui.core import (
    AudioPart,
    ContentPart,
    DataSource,
    DocumentPart,
    ImagePart,
    TextPart,
    UrlSource,
    UserMessage,
    VideoPart,
)
from pydantic import BaseModel, Field, JsonValue, TypeAdapter, ValidationError

from threadwise.adapters.agents.body import Base64
from threadwise.adapters.agents.files import name_for
from threadwise.domain.conversation.answer import read_file
from threadwise.domain.conversation.turn import File
from threadwise.domain.inputs.text import one_line
from threadwise.domain.inputs.wire import Json, text_at

Content = str | list[ContentPart]

_PARTS: dict[str, type[ImagePart | AudioPart | VideoPart]] = {
    "image": ImagePart,
    "audio": AudioPart,
    "video": VideoPart,
}
_NOT_KEPT = "(The file's content is no longer here.)"


class _Binary(BaseModel, val_json_bytes="base64"):
    """How pydantic-ai writes a tool's file: as JSON in the result's text."""

    kind: Literal["binary"]
    data: bytes
    media_type: str
    identifier: str = ""


_BinaryOrOther = Annotated[_Binary | JsonValue, Field(union_mode="left_to_right")]
_RESULT: TypeAdapter[_Binary | list[_BinaryOrOther]] = TypeAdapter(_Binary | list[_BinaryOrOther])


def user_message(id_: str, preamble: str, text: str, files: tuple[File, ...] = ()) -> UserMessage:
    """All is in the content, since pydantic-ai shows a model neither `name` nor `context`.

    The files are empty until `fill_in`.
    """
    parts: list[ContentPart] = [TextPart(text=preamble)] if preamble else []
    for file in files:
        kind = _PARTS.get(file.media_type.partition("/")[0], DocumentPart)
        source = DataSource(value="", mime_type=file.media_type)
        parts.append(TextPart(text=f"Attached file: {one_line(file.name)}"))
        parts.append(kind(source=source, metadata={"filename": file.name}))
    parts += [TextPart(text=text)] if text else []
    return UserMessage(id=id_, content=parts)


def fill_in(message: Json, files: tuple[File, ...]) -> None:
    sources = [part["source"] for part in message["content"] if "source" in part]
    for source, file in zip(sources, files, strict=True):
        source["value"] = Base64(file.data)


def files_in(result: Content) -> Iterator[File | str]:
    """Those of a tool's result. One that is given by URL is that link, and is not fetched."""
    if isinstance(result, str):
        for item in _items(result):
            if isinstance(item, _Binary):
                name = item.identifier if "." in item.identifier else name_for(item.media_type)
                yield File(name, item.data, item.media_type)
        return
    for part in result:
        if isinstance(part, TextPart):
            continue
        match part.source:
            case DataSource(value=data, mime_type=media_type):
                name = text_at(part.metadata, "filename") or name_for(media_type)
                yield read_file({"name": name, "data": data, "media_type": media_type})
            case UrlSource(value=url):
                yield url


def without_bytes(content: Content) -> Content:
    if isinstance(content, list):
        return [
            TextPart(text=_NOT_KEPT)
            if not isinstance(part, TextPart) and isinstance(part.source, DataSource)
            else part
            for part in content
        ]
    items = _items(content)
    if not any(isinstance(item, _Binary) for item in items):
        return content
    kept = [_NOT_KEPT if isinstance(item, _Binary) else item for item in items]
    return _RESULT.dump_json(list(kept)).decode()


def _items(result: str) -> list[_BinaryOrOther]:
    try:
        parsed = _RESULT.validate_json(result)
    except ValidationError:
        return []
    return parsed if isinstance(parsed, list) else [parsed]
