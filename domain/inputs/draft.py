"""The configuration that `init` is about to write."""

import json
import re
import tomllib

from attrs import define, field

from threadwise.domain.inputs.wire import Json

Value = str | bool | float | list[str]

_HEAD = """\
# Try this file with `threadwise check`, and serve it with `threadwise run`.
# It holds no secrets: ${NAME} reads an environment variable.
"""
_LOOKS_LIKE_A_REFERENCE = re.compile(r"\$\{[A-Za-z_]\w*\}")


@define
class Table:
    """A table that `init` will write. Comments are ours: what the user typed goes only into values."""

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

    def values(self) -> Json:
        """From its text, as the gateway will find them."""
        return dict(tomllib.loads(str(self))[self.name])


def document(*tables: Table) -> str:
    return "\n".join([_HEAD, *map(str, tables)])


def _literal(value: Value) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    if isinstance(value, str):
        value = _LOOKS_LIKE_A_REFERENCE.sub(r"$\g<0>", value)
    # JSON's escapes are TOML's too, but JSON leaves DEL as it is.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
