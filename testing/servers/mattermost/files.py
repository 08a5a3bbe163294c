"""Routes for uploads and downloads."""

import mimetypes
from collections.abc import Awaitable, Callable
from pathlib import PurePosixPath

from aiohttp import BodyPartReader, web

from threadwise.testing.servers.mattermost.records import Upload, User
from threadwise.testing.servers.mattermost.wire import (
    Refusal,
    bad_parameter,
    bad_url,
    is_id,
    path_id,
    respond,
)
from threadwise.testing.servers.mattermost.world import World, enter

routes = web.RouteTableDef()


@routes.post("/files")
async def upload(request: web.Request) -> web.Response:
    world, user = enter(request)
    if request.content_length == 0 or not request.body_exists:
        raise _unreadable()
    if request.content_type == "multipart/form-data":
        try:
            channel_id, files = await _read_form(world, request)
        except ValueError:
            raise _unreadable() from None
    else:
        channel_id = request.query.get("channel_id", "")
        if not (name := request.query.get("filename")):
            raise bad_url("filename")
        files = [(name, await _read(world, request.content.readany))]
    if not is_id(channel_id):
        raise bad_url("channel_id")
    world.joined(user, channel_id)
    infos = [_store(world, user, channel_id, *file).to_json() for file in files]
    return respond({"file_infos": infos, "client_ids": []}, 201)


async def _read_form(world: World, request: web.Request) -> tuple[str, list[tuple[str, bytes]]]:
    channel_id = request.query.get("channel_id", "")
    files: list[tuple[str, bytes]] = []
    async for part in await request.multipart():
        if not isinstance(part, BodyPartReader) or not part.name:
            continue
        content = await _read(world, part.read_chunk)
        if part.filename:
            # As on the real server, a percent-encoded name stays encoded.
            files.append((part.filename, content))
        elif part.name == "channel_id":
            channel_id = content.decode()
        else:
            raise bad_parameter(part.name)
    return channel_id, files


async def _read(world: World, next_chunk: Callable[[], Awaitable[bytes]]) -> bytes:
    content = bytearray()
    while chunk := await next_chunk():
        content += chunk
        if len(content) > world.max_file_size:
            error_id = "api.file.upload_file.too_large_detailed.app_error"
            raise Refusal(413, error_id, "The file is too large.")
    return bytes(content)


def _unreadable() -> Refusal:
    return Refusal(400, "api.file.upload_file.read_request.app_error", "No usable body.")


def _store(world: World, user: User, channel_id: str, name: str, content: bytes) -> Upload:
    """The type comes from the name alone, whatever the client declared."""
    path = PurePosixPath(name)
    mime_type = mimetypes.guess_type(f"file{path.suffix}")[0] or ""
    file = Upload(
        user_id=user.id,
        channel_id=channel_id,
        name=path.name,
        mime_type=f"{mime_type}; charset=utf-8" if mime_type.startswith("text/") else mime_type,
        content=content,
        create_at=world.millis(),
    )
    world.uploads[file.id] = file
    return file


@routes.get("/files/{file_id:[A-Za-z0-9]+}")
async def download(request: web.Request) -> web.Response:
    world, user = enter(request)
    file = world.uploads.get(path_id(request, "file_id"))
    if file is None or file.deleted:
        raise Refusal(404, "api.file.get_file_info.app_error", "No such file.")
    if file.user_id != user.id:
        world.readable(user, file.channel_id)
    headers = {"Content-Type": file.mime_type or "application/octet-stream"}
    return web.Response(body=file.content, headers=headers)
