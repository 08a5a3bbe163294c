"""Reading JSON that anyone may have written: a field of the wrong type counts as absent."""

from typing import Any

from threadwise.domain.inputs.text import encodable

Json = dict[str, Any]
"""A JSON object."""


def _at(value: object, path: tuple[str, ...]) -> object:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text_at(value: object, *path: str) -> str:
    found = _at(value, path)
    return encodable(found) if isinstance(found, str) else ""


def number_at(value: object, *path: str) -> int:
    found = _at(value, path)
    return found if isinstance(found, int) else 0


def dict_at(value: object, *path: str) -> Json:
    found = _at(value, path)
    return found if isinstance(found, dict) else {}


def list_at(value: object, *path: str) -> list[Any]:
    found = _at(value, path)
    return found if isinstance(found, list) else []


def seconds_at(value: Json, key: str) -> float:
    """A time that is given in milliseconds, or 0."""
    found = number_at(value, key)
    return found / 1000 if abs(found) < 2**63 else 0
