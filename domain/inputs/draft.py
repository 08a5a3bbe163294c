"""The configuration that `init` is about to write."""

import json
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

from attrs import define, field

from threadwise.app.config.tables import TableReader
from threadwise.domain.inputs.settings import ConfigError, Settings

S = TypeVar("S", bound=Settings)

Value = str | bool | list[str]

_HEAD = """\
# Try this file with `threadwise check`, and serve it with `threadwise run`.
# It holds no secrets: ${NAME} reads an environment variable.
"""
_LOOKS_LIKE_A_REFERENCE = re.compile(r"\$\{[A-Za-z_]\w*\}")


@define
class Table:
    """Comments are ours. What the user typed goes only into values."""

    name: str
    next_step: str = ""
    """What to do once the gateway runs."""
    _lines: list[str] = field(factory=list)

    def set(self, key: str, value: Value, comment: str = "") -> None:
        """An empty value is left out."""
        if value:
            self._add(f"{key} = {_literal(value)}", comment)

    def set_secret(self, key: str, reference: str, comment: str = "") -> None:
        if reference:
            self._add(f'{key} = "{reference}"', comment)

    def suggest(self, key: str, value: Value, comment: str) -> None:
        self._add(f"# {key} = {_literal(value)}", comment)

    def _add(self, line: str, comment: str) -> None:
        self._lines += [f"# {comment}", line] if comment else [line]

    def __str__(self) -> str:
        return "\n".join([f"[{self.name}]", *self._lines, ""])

    def read(self, kind: type[S], folder: Path, secrets: Mapping[str, str], **more: Value) -> S:
        """From its text, as the gateway will read it."""
        values = tomllib.loads(str(self))[self.name] | more
        values.pop("kind", None)
        reader = TableReader(folder, secrets)
        if (settings := reader.read(kind, values, self.name)) is None:
            raise ConfigError(reader.faults)
        return settings


def document(*tables: Table) -> str:
    return "\n".join([_HEAD, *map(str, tables)])


def _literal(value: Value) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    if isinstance(value, str):
        value = _LOOKS_LIKE_A_REFERENCE.sub(r"$\g<0>", value)
    # JSON's escapes are TOML's too, but JSON leaves DEL as it is.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
