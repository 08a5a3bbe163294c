"""The media repository. In an encrypted room the server sees neither a file's content nor its type."""

import re
from typing import TYPE_CHECKING

import aiohttp
from mautrix.api import Method
from yarl import URL

from threadwise.adapters.http import NoAnswer, read_up_to, unless_refused
from threadwise.adapters.matrix.api import Api, raise_for_status
from threadwise.domain.conversation.turn import File
from threadwise.domain.inputs.wire import Json, text_at

if TYPE_CHECKING:
    from threadwise.adapters.matrix.encryption import Encryption

_MXC = re.compile(r"mxc://([^/]{1,255})/([\w-]{1,255})")


async def max_upload_bytes(api: Api) -> int | None:
    limit = (await api.find("_matrix/client/v1/media/config")).get("m.upload.size")
    return limit if isinstance(limit, int) else None


async def upload(api: Api, file: File, encryption: "Encryption | None") -> Json:
    """Returns the part of an event's content that says where the file is."""
    data, secrets = encryption.encrypt_file(file.data) if encryption else (file.data, None)
    headers = {"Content-Type": "application/octet-stream" if encryption else file.media_type}
    response = await api.call(Method.POST, "_matrix/media/v3/upload", body=data, headers=headers)
    location = {"url": text_at(response, "content_uri")}
    return {"file": secrets | location} if secrets else location


async def download(
    api: Api, source: Json, max_bytes: int, encryption: "Encryption | None"
) -> bytes | None:
    """None if it is too large, gone or damaged. mautrix's download reads any size."""
    if not (media := _MXC.fullmatch(text_at(source, "url"))):
        return None
    url = api.url("_matrix/client/v1/media/download", *media.groups())
    data = await unless_refused(_read(api, url, max_bytes))
    if data is None or "key" not in source:
        return data
    return encryption.decrypt_file(data, source) if encryption else None


async def _read(api: Api, url: URL, max_bytes: int) -> bytes | None:
    headers = {"Authorization": f"Bearer {api.token}"}
    try:
        async with api.session.get(url, headers=headers) as response:
            await raise_for_status(response)
            return await read_up_to(response, max_bytes)
    except (aiohttp.ClientError, TimeoutError) as error:
        raise NoAnswer(error) from None
