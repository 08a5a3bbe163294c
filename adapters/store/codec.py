"""Values as JSON. The content of a job's files goes into rows of its own, once per job."""

import json
from collections.abc import Iterable
from hashlib import sha256
from typing import Any

from cattrs import Converter
from cattrs.strategies import configure_tagged_union

from threadwise.adapters.store.database import T, Transaction
from threadwise.domain.delivery.steps import Outcome

_converter = Converter(omit_if_default=True, detailed_validation=False)
_converter.register_structure_hook(bytes, lambda data, _: data)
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

_FILE = "$file"


def dump(value: object) -> str:
    return _encoder.encode(value)


def load(text: str, kind: type[T]) -> T:
    return structure(json.loads(text), kind)


def parse_all(texts: Iterable[str]) -> Any:
    """Several times as fast as one by one."""
    return json.loads(f"[{','.join(texts)}]")


def dump_with_files(tx: Transaction, job_id: str, value: object) -> str | None:
    def set_aside(data: bytes) -> dict[str, str]:
        name = sha256(data).hexdigest()
        tx.run("INSERT INTO files VALUES (?, ?, ?) ON CONFLICT DO NOTHING", job_id, name, data)
        return {_FILE: name}

    if value is None:
        return None
    return json.dumps(_converter.unstructure(value), separators=(",", ":"), default=set_aside)


def load_with_files(tx: Transaction, job_id: str, text: str, kind: type[T]) -> T:
    def fetch(value: dict[str, Any]) -> object:
        if _FILE not in value:
            return value
        sql = "SELECT data FROM files WHERE job = ? AND sha256 = ?"
        return bytes(tx.value(sql, job_id, str(value[_FILE])) or b"")

    return structure(json.loads(text, object_hook=fetch), kind)


def load_without_files(text: str, kind: type[T]) -> T:
    """Files keep their names, and are empty."""
    value = json.loads(text, object_hook=lambda value: b"" if _FILE in value else value)
    return structure(value, kind)
