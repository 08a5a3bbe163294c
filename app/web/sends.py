"""POST /send."""

import asyncio
import json
from collections.abc import Sequence

from aiohttp import web

from threadwise.app.config.tables import unknown
from threadwise.app.runtime import sending
from threadwise.app.runtime.service import Service
from threadwise.domain.conversation.answer import BadOutput, read_file
from threadwise.domain.inputs.text import encodable
from threadwise.domain.routing.targets import Target, UnknownTarget
from threadwise.ports.transport import TransportError

MAX_BODY_BYTES = 150 * 2**20  # the largest answer, in base64
_PATIENCE_SECONDS = 30
_TARGET = ("to", "thread", "reply_to", "session", "subject")
_TEXTS = ("text", "account", "key", "at", *_TARGET)


class Sends:
    def __init__(self, service: Service) -> None:
        self._service = service

    async def post(self, request: web.Request) -> web.Response:
        connections = self._service.connections
        try:
            body = await request.clone(client_max_size=MAX_BODY_BYTES).read()
            send = _read(body, request.headers.get("Idempotency-Key"), list(connections))
            async with asyncio.timeout(_PATIENCE_SECONDS):
                return web.json_response({"id": await self._service.send(send)}, status=202)
        except web.HTTPRequestEntityTooLarge:
            status, problem = 413, f"the body is larger than {MAX_BODY_BYTES >> 20} MiB"
        except BadOutput as error:
            status, problem = 400, str(error)
        except UnknownTarget as error:
            status, problem = 404, str(error)
        except TransportError as error:
            status, problem = (
                503,
                f"nothing was queued: {connections[send.account].redacted(str(error))}",
            )
        except TimeoutError:
            status, problem = (
                503,
                "the store or the platform is silent; try again with the same key",
            )
        return web.json_response({"error": problem}, status=status)


def _read(body: bytes, key: str | None, accounts: Sequence[str]) -> sending.Send:
    try:
        fields = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise BadOutput(f"the body is not JSON: {error}") from None
    if not isinstance(fields, dict):
        raise BadOutput("the body must be a JSON object")
    fields = {name: value for name, value in fields.items() if value is not None}
    files = fields.pop("files", [])
    if not isinstance(files, list):
        raise BadOutput("files: must be a list")
    for name, value in fields.items():
        if name not in _TEXTS:
            raise BadOutput(f"{name}: {unknown('field', name, [*_TEXTS, 'files'])}")
        if not isinstance(value, str):
            raise BadOutput(f"{name}: must be a string")
    texts = {name: encodable(value) for name, value in fields.items()}
    return sending.checked(
        texts.get("text", ""),
        map(read_file, files),
        Target(**{name: texts[name] for name in _TARGET if name in texts}),
        account=texts.get("account"),
        among=accounts,
        key=key or texts.get("key"),
        at=sending.read_time(texts["at"]) if "at" in texts else None,
    )
