"""The websocket, as a queue of frames that ends with an error when the line dies."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from itertools import count

import aiohttp

from threadwise.adapters import lenient_json
from threadwise.adapters.http import NoAnswer
from threadwise.adapters.mattermost.api import Api
from threadwise.domain.inputs.wire import Json, dict_at, text_at
from threadwise.ports.transport import TransportError

Frames = asyncio.Queue[Json | TransportError]

_QUEUED_FRAMES = 1_000
_MAX_FRAME_BYTES = 16 * 2**20


@asynccontextmanager
async def open_socket(api: Api, resume: Json, ping_seconds: float) -> AsyncIterator[Frames]:
    """The session's Authorization header logs in; a challenge would rule out resuming."""
    try:
        socket = await api.session.ws_connect(
            api.url("websocket"),
            params=resume,
            max_msg_size=_MAX_FRAME_BYTES,
            timeout=aiohttp.ClientWSTimeout(ws_close=1),
        )
    except aiohttp.WSServerHandshakeError as error:
        raise TransportError(f"the websocket was refused with HTTP {error.status}") from None
    except (aiohttp.ClientError, TimeoutError) as error:
        raise NoAnswer(error) from None
    frames = Frames(_QUEUED_FRAMES)
    reader = asyncio.create_task(_read(socket, frames, ping_seconds))
    try:
        yield frames
    finally:
        reader.cancel()
        await asyncio.wait([reader])
        await socket.close()


async def _read(
    socket: aiohttp.ClientWebSocketResponse, frames: Frames, ping_seconds: float
) -> None:
    try:
        for number in count(1):
            # The first ping also shows that a resume worked, since that brings no hello.
            await socket.send_json({"seq": number, "action": "ping"})
            if not await _read_until_quiet(socket, frames, ping_seconds):
                raise TransportError("the websocket stopped answering")
    except (aiohttp.ClientError, OSError, ValueError) as error:
        await frames.put(NoAnswer(error))
    except TransportError as error:
        await frames.put(error)


async def _read_until_quiet(
    socket: aiohttp.ClientWebSocketResponse, frames: Frames, seconds: float
) -> bool:
    """Returns whether anything came."""
    heard = False
    while True:
        try:
            message = await socket.receive(timeout=seconds)
        except TimeoutError:
            return heard
        if message.type is not aiohttp.WSMsgType.TEXT:
            raise TransportError("the websocket was closed")
        heard = True
        frame = dict_at(lenient_json.loads(message.data))
        if frame.get("status") == "FAIL":
            # It would stay open, and get no more events.
            reason = text_at(frame, "error", "id")
            raise TransportError(f"the server logged the websocket out: {reason}")
        await frames.put(frame)
