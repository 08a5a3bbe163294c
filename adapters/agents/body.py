"""A request's JSON, with its files encoded a piece at a time so that none is ever copied whole."""

import json
from base64 import b64encode
from collections.abc import AsyncIterator
from itertools import zip_longest
from uuid import uuid4

from attrs import field, frozen

from threadwise.domain.inputs.wire import Json

_PIECE_BYTES = 3 * 2**16  # a multiple of three, so that only the last piece is padded


@frozen
class Base64:
    """Stands in a body for the string of `prefix` and the encoded data."""

    data: bytes = field(repr=False)
    prefix: str = ""


def encode(body: Json) -> tuple[bytes | AsyncIterator[bytes], int]:
    """What to send, and its length."""
    files: list[bytes] = []
    mark = ""

    def set_aside(value: Base64) -> str:
        nonlocal mark
        mark = mark or uuid4().hex  # nobody's text can hold it
        files.append(value.data)
        return value.prefix + mark

    text = json.dumps(body, default=set_aside).encode()
    if not files:
        return text, len(text)
    between = text.split(mark.encode())
    length = sum(map(len, between)) + sum((len(data) + 2) // 3 * 4 for data in files)
    return _pieces(between, files), length


async def _pieces(between: list[bytes], files: list[bytes]) -> AsyncIterator[bytes]:
    for text, data in zip_longest(between, files, fillvalue=b""):
        yield text
        for start in range(0, len(data), _PIECE_BYTES):
            yield b64encode(data[start : start + _PIECE_BYTES])
