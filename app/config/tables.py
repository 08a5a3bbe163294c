"""Reading one TOML table into its settings class, collecting every fault."""

import re
import sys
import tomllib
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from difflib import get_close_matches
from itertools import islice
from pathlib import Path
from pkgutil import resolve_name
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin

from attrs import NOTHING, Attribute, Factory, define, field, fields, resolve_types
from cattrs import Converter

from threadwise.app.config.secret_files import file_keys, read_secret
from threadwise.domain.inputs.settings import VERBATIM, Fault, Settings
from threadwise.domain.inputs.text import one_line

S = TypeVar("S", bound=Settings)

_NAMED_UNKNOWN_KEYS = 100
_REFERENCE = re.compile(r"\$(\$?)\{([A-Za-z_]\w*)\}")
# tomllib takes quadratic time and memory over the parts of one key.
_ENDLESS_KEY = re.compile(
    r"""(?:\.[ \t]*+(?:[\w-]++|"(?>[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){32}"""
)
_EXPECTED = {bool: "true or false", int: "a whole number", float: "a number", str: "text in quotes"}
_FOUND = {
    bool: "true or false",
    int: "a number",
    float: "a decimal",
    str: "text",
    list: "a list",
    dict: "a table",
}


class _Unusable(Exception):
    pass


class _FromEnvironment(str):
    """The environment holds only text, so this may stand for a number, a flag or a list."""

    __slots__ = ()


@define
class Variables:
    """What was looked for in the environment, so that `check` can name what was not."""

    prefixes: set[str] = field(factory=set)
    referenced: set[str] = field(factory=set)


@define
class TableReader:
    """Values are never repeated in a fault unless they are known to be no secret."""

    directory: Path
    environment: Mapping[str, str]
    faults: list[Fault] = field(factory=list)
    variables: Variables = field(factory=Variables)

    def read(
        self, kind: type[S], table: Mapping[str, Any], where: str, *, with_secrets: bool = True
    ) -> S | None:
        """The settings, or None if `faults` has grown."""
        resolve_types(kind)  # another package may postpone its annotations
        known = {attribute.name: attribute for attribute in fields(kind) if attribute.init}
        in_files = {key: name for key, name in file_keys(known).items() if name in table}
        valid = {*known, *file_keys(known).values()}
        faults = []
        for key in islice((key for key in table if key not in valid), _NAMED_UNKNOWN_KEYS):
            what = "key in a variable" if type(table[key]) is _FromEnvironment else "key"
            faults.append((key, unknown(what, key, valid if "file" in key.lower() else known)))
        values: dict[str, Any] = {}
        for key, attribute in known.items():
            try:
                if key in in_files and key in table:
                    raise _Unusable(f"{key} is given too; keep one of the two")
                if table.get(in_files.get(key, key)) and not (attribute.repr or with_secrets):
                    values[key] = "unread"
                elif key in in_files:
                    values[key] = self._from_file(table[in_files[key]], attribute)
                elif key in table:
                    values[key] = self._value(self.expand(table[key]), attribute)
                elif attribute.default is NOTHING:
                    raise _Unusable("is required")
                elif isinstance(attribute.default, Path):
                    values[key] = self.directory / attribute.default
                elif not isinstance(attribute.default, Factory):  # type: ignore[arg-type]
                    values[key] = attribute.default
            except _Unusable as problem:
                faults.append((key, str(problem)))
        faults += kind.faults(values)
        self.faults += [(f"{where}.{in_files.get(key, key)}", problem) for key, problem in faults]
        return None if faults else kind(**values)

    def single_table(self, document: Mapping[str, Any], name: str) -> dict[str, Any]:
        table = document.get(name, {})
        if not isinstance(table, dict):
            self.faults.append((name, f"must be a table, written [{name}]"))
            return {}
        return table | self.overrides(name)

    def overrides(self, *names: str) -> dict[str, Any]:
        """What THREADWISE_<NAME>__<KEY> variables set for a table. A later name wins."""
        found = {}
        for name in names:
            prefix = f"THREADWISE_{name.upper().replace('-', '_')}__"
            self.variables.prefixes.add(prefix)
            for variable, value in self.environment.items():
                if variable.startswith(prefix):
                    found[variable.removeprefix(prefix).lower()] = _FromEnvironment(value)
        return found

    def take(self, variable: str) -> str | None:
        """Its value. It then overrides nothing."""
        value = self.environment.get(variable)
        self.environment = {k: v for k, v in self.environment.items() if k != variable}
        return value

    def expand(self, value: Any) -> Any:
        def look_up(reference: re.Match[str]) -> str:
            if reference[1]:
                return reference[0][1:]
            if reference[2] not in self.environment:
                raise _Unusable(f"the environment variable {reference[2]} is not set")
            self.variables.referenced.add(reference[2])
            return self.environment[reference[2]]

        if isinstance(value, list):
            return [self.expand(item) for item in value]
        if isinstance(value, dict):
            return {k: self.expand(v) if isinstance(v, str) else v for k, v in value.items()}
        if type(value) is str and _REFERENCE.search(value):
            return _FromEnvironment(_REFERENCE.sub(look_up, value))
        return value

    def _from_file(self, path: Any, attribute: "Attribute[Any]") -> Any:
        if path == "":
            raise _Unusable("is empty; it must name a file")
        try:
            text = read_secret(self._structure(self.expand(path), Path))
        except ValueError as error:
            raise _Unusable(str(error)) from None
        if get_origin(attribute.type) is not Mapping:
            return self._value(_FromEnvironment(text), attribute)
        try:
            return self._value(read_toml(text), attribute)
        except ValueError:
            raise _Unusable('must name a file of lines such as NAME="value"') from None

    def _value(self, value: Any, attribute: "Attribute[Any]") -> Any:
        if attribute.metadata.get(VERBATIM):
            return _verbatim_texts(value)
        return self._structure(value, attribute.type)

    def _structure(self, value: Any, kind: Any) -> Any:
        if get_origin(kind) in (Union, UnionType):
            (kind,) = set(get_args(kind)) - {NoneType}
        if _is_function(kind):
            return self._function(_converter.structure(value, str))
        if kind is Path:
            return self._path(_converter.structure(value, str))
        return _converter.structure(value, kind)

    def _path(self, text: str) -> Path:
        if "\0" in text:
            raise _Unusable("has a NUL character, which no path has")
        try:
            return self.directory / Path(text).expanduser()
        except (RuntimeError, ValueError):
            raise _Unusable("starts with ~ and the name of no user") from None

    def _function(self, target: str) -> object:
        """Modules beside the configuration file are found too."""
        if str(self.directory) not in sys.path:
            sys.path.append(str(self.directory))
        try:
            found = resolve_name(target) if ":" in target else None
        except Exception as error:
            raise _Unusable(f"cannot load {target!r}: {type(error).__name__}: {error}") from None
        if not callable(found):
            raise _Unusable('must name a function, as "module:function"')
        return found


def read_toml(text: str) -> dict[str, Any]:
    """Raises ValueError, and nothing else. It names the line but does not show it."""
    if endless := _ENDLESS_KEY.search(text):
        line = text.count("\n", 0, endless.start()) + 1
        raise ValueError(f"line {line} has more than 32 names joined by dots")
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _is_function(kind: Any) -> bool:
    origin: object = get_origin(kind)
    return origin is Callable


def unknown(what: str, name: str, valid: Iterable[str]) -> str:
    valid = sorted(valid)
    for nearest in get_close_matches(name.lower(), valid, n=1):
        return f"unknown {what}; did you mean {nearest!r}?"
    return f"unknown {what}; the valid ones are {', '.join(valid)}"


def _scalar(value: Any, kind: type) -> Any:
    if isinstance(value, _FromEnvironment):
        value = str(value) if kind is str else _as_toml(value.lower())
    if kind in (int, float) and type(value) in (int, float) and not abs(value) < 10**18:
        raise _Unusable("must be a finite number of at most 18 digits")
    if type(value) is kind or (kind is float and type(value) is int):
        return value
    raise _Unusable(f"must be {_EXPECTED[kind]}, not {_FOUND.get(type(value), 'a date')}")


def _is_choice(kind: Any) -> bool:
    return get_origin(kind) is Literal


def _choice(value: Any, kind: Any) -> str:
    if value not in get_args(kind):
        raise _Unusable(f"must be one of {', '.join(map(repr, get_args(kind)))}")
    return str(value)


def _texts(value: Any, _: Any) -> tuple[str, ...]:
    if isinstance(value, _FromEnvironment) and not value.startswith("["):
        value = value.replace(",", " ").split()
    return tuple(item.strip() for item in _verbatim_texts(value))


def _verbatim_texts(value: Any) -> tuple[str, ...]:
    if isinstance(value, _FromEnvironment):
        value = _as_toml(value)
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise _Unusable('must be a list of texts, such as ["a", "b"]')
    return tuple(map(str, value))


def _named_texts(value: Any, _: Any) -> dict[str, str]:
    if isinstance(value, _FromEnvironment):
        value = _as_toml(value)
    if not isinstance(value, dict):
        raise _Unusable('must be a table of texts, such as { NAME = "value" }')
    for name, item in value.items():
        if not isinstance(item, str):
            raise _Unusable(f"{one_line(name, 40)} must be text in quotes")
    return {name: str(item) for name, item in value.items()}


def _as_toml(text: str) -> Any:
    with suppress(ValueError):
        return read_toml(f"value = {text}")["value"]
    return str(text)


_converter = Converter()
_converter.register_structure_hook_func(_is_choice, _choice)
_converter.register_structure_hook_func(lambda kind: kind == tuple[str, ...], _texts)
_converter.register_structure_hook_func(lambda kind: kind == Mapping[str, str], _named_texts)
for _kind in _EXPECTED:
    _converter.register_structure_hook(_kind, _scalar)
