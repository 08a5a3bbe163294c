"""The media repository."""

import re

import aiohttp
from mautrix.api import Method

from threadwise.adapters.http import NoAnswer, read_up_to
from threadwise.adapters.matrix.api import Api, ServerError, raise_for_status
from threadwise.domain.wire import text_at

_MXC = re.compile(r"mxc://([^/]+)/([\w-]+)")


async def upload(api: Api, data: bytes, media_type: str) -> str:
    """Returns the mxc:// URI."""
    response = await api.call(
        Method.POST, "_matrix/media/v3/upload", body=data, headers={"Content-Type": media_type}
    )
    return text_at(response, "content_uri")


async def download(api: Api, uri: str, max_bytes: int) -> bytes | None:
    """None if it is too large or gone. mautrix's download reads any size."""
    if not (media := _MXC.fullmatch(uri)):
        return None
    url = api.url("_matrix/client/v1/media/download", *media.groups())
    try:
        async with api.session.get(
            url, headers={"Authorization": f"Bearer {api.token}"}
        ) as response:
            await raise_for_status(response)
            return await read_up_to(response, max_bytes)
    except ServerError as error:
        if error.is_final:
            return None
        raise
    except (aiohttp.ClientError, TimeoutError) as error:
        raise NoAnswer(error) from None
