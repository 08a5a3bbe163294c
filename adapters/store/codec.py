"""Values as JSON. The content of a job's files goes into rows of its own, once per job."""

import json
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from hashlib import sha256
from typing import Any

from cattrs import Converter
from cattrs.strategies import configure_tagged_union

from threadwise.adapters.store.database import T, Transaction
from threadwise.domain.delivery.steps import Outcome

UNDECODABLE = (AttributeError, LookupError, RecursionError, TypeError, ValueError)

_FILE = "$file"
_read_file: ContextVar[Callable[[str], bytes]] = ContextVar("file", default=lambda name: b"")

_converter = Converter(omit_if_default=True, detailed_validation=False)
# By type, not by shape: a plug-in's own JSON may look like a reference to a file.
_converter.register_structure_hook(bytes, lambda reference, _: _read_file.get()(reference[_FILE]))
configure_tagged_union(Outcome, _converter, tag_name="outcome")
_converter.register_unstructure_hook_func(
    lambda kind: kind == Outcome | None,
    lambda value: value and _converter.unstructure(value, Outcome),
)
_converter.register_structure_hook_func(
    lambda kind: kind == Outcome | None,
    lambda value, _: value and _converter.structure(value, Outcome),  # type: ignore[arg-type]
)

_encoder = json.JSONEncoder(separators=(",", ":"), default=_converter.unstructure)

structure = _converter.structure


def dump(value: object) -> str:
    return _encoder.encode(value)


def load(text: str, kind: type[T]) -> T:
    """Files keep their names, and are empty."""
    return structure(json.loads(text), kind)


def load_if_whole(text: str | None, kind: type[T]) -> T | None:
    """For operators, who must be able to look at a damaged job."""
    try:
        return load(text, kind) if text else None
    except UNDECODABLE:
        return None


def parse_all(texts: Iterable[str]) -> Any:
    """Several times as fast as one by one."""
    return json.loads(f"[{','.join(texts)}]")


def dump_with_files(tx: Transaction, job_id: str, value: object) -> str | None:
    def set_aside(data: bytes) -> dict[str, str]:
        name = sha256(data).hexdigest()
        if not tx.value("SELECT 1 FROM files WHERE job = ? AND sha256 = ?", job_id, name):
            tx.write(
                "INSERT INTO files VALUES (?, ?, ?) ON CONFLICT DO NOTHING", job_id, name, data
            )
        return {_FILE: name}

    if value is None:
        return None
    return json.dumps(_converter.unstructure(value), separators=(",", ":"), default=set_aside)


def load_with_files(tx: Transaction, job_id: str, text: str, kind: type[T]) -> T:
    sql = "SELECT data FROM files WHERE job = ? AND sha256 = ?"
    reading = _read_file.set(lambda name: bytes(tx.value(sql, job_id, str(name)) or b""))
    try:
        return load(text, kind)
    finally:
        _read_file.reset(reading)
