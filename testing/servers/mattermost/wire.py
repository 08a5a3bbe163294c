"""Ids, errors and the reading of requests."""

import json
import re
import secrets
from collections.abc import Mapping
from typing import Any, TypeVar

from aiohttp import web

Json = dict[str, Any]
T = TypeVar("T")

VERSION = "10.11.0"
MAX_JSON_BYTES = 300_000

_ID = re.compile(r"[A-Za-z0-9]{26}")
_INTEGER = re.compile(r"[+-]?[0-9]{1,18}")
_ID_LETTERS = bytes.maketrans(bytes(range(256)), b"abcdefghijkmnopqrstuwxyz13456789" * 8)

encode = json.JSONEncoder(separators=(",", ":")).encode


def new_id() -> str:
    return secrets.token_bytes(26).translate(_ID_LETTERS).decode()


def is_id(text: str) -> bool:
    return _ID.fullmatch(text) is not None


class Refusal(Exception):
    """The texts are our own: the real ones are translated, so no client may rely on them."""

    def __init__(self, status: int, error_id: str, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.error_id = error_id

    def to_json(self) -> Json:
        return {
            "id": self.error_id,
            "message": str(self),
            "detailed_error": "",
            "request_id": new_id(),
            "status_code": self.status,
        }


def bad_parameter(name: str) -> Refusal:
    return Refusal(400, "api.context.invalid_body_param.app_error", f"Unusable {name}.")


def bad_url(name: str) -> Refusal:
    return Refusal(400, "api.context.invalid_url_param.app_error", f"Unusable {name} in the URL.")


def forbidden() -> Refusal:
    return Refusal(403, "api.context.permissions.app_error", "This account may not do that.")


def respond(body: object, status: int = 200) -> web.Response:
    return web.Response(body=encode(body).encode(), status=status, content_type="application/json")


def done() -> web.Response:
    return respond({"status": "OK"})


def path_id(request: web.Request, name: str) -> str:
    if not is_id(value := request.match_info[name]):
        raise bad_url(name)
    return value


def integer(text: str) -> int | None:
    return int(text) if _INTEGER.fullmatch(text) else None


def query_integer(query: Mapping[str, str], name: str) -> int:
    if (value := integer(query.get(name) or "0")) is None:
        raise bad_parameter(name)
    return value


def modelled_query(request: web.Request, *names: str) -> Mapping[str, str]:
    """To ignore another parameter would give an answer that the real server does not give."""
    for name in request.query.keys() - names:
        raise Refusal(400, "stand_in.not_modelled", f"The stand-in does not model {name}.")
    return request.query


async def _read_json(request: web.Request) -> object:
    try:
        return json.loads((await request.read()).decode(errors="replace"))
    except web.HTTPRequestEntityTooLarge:
        error_id = "api.context.request_body_too_large.app_error"
        raise Refusal(413, error_id, "The request is too large.") from None
    except ValueError:
        return None


async def read_object(request: web.Request, name: str) -> Json:
    if not isinstance(body := await _read_json(request), dict):
        raise bad_parameter(name)
    return body


async def read_strings(request: web.Request, name: str) -> list[str]:
    """A JSON array of at least one string, without its repetitions."""
    body = await _read_json(request)
    if not isinstance(body, list) or not all(isinstance(item, str) for item in body):
        raise Refusal(400, "api.payload.parse.error", "Expected an array of strings.")
    if not body:
        raise bad_parameter(name)
    return list(dict.fromkeys(body))


def typed(body: Json, name: str, default: T) -> T:
    """A field of the default's type. As in Go, null counts as absent and nothing is coerced."""
    if (value := body.get(name)) is None:
        return default
    if not isinstance(value, type(default)):
        raise bad_parameter(name)
    return value


def strings(body: Json, name: str) -> list[str]:
    values: list[str] = typed(body, name, [])
    if not all(isinstance(value, str) for value in values):
        raise bad_parameter(name)
    return values
