"""What is promised to users. After a change that is meant, rewrite the snapshot:

UPDATE_PUBLIC_SURFACE=1 pytest tests/test_public_surface.py
"""

import ast
import enum
import inspect
import os
import re
import subprocess
import textwrap
import types
import typing
import venv
from importlib import import_module
from pathlib import Path

import attrs
import pytest

ROOT = Path(__file__).parents[1]
SNAPSHOT = Path(__file__).with_name("public_surface.txt")
MODULES = [
    "threadwise",
    "threadwise.domain",
    "threadwise.ports",
    "threadwise.testing",
    "threadwise.testing.strategies",
    "threadwise.testing.contracts",
]
SPECIAL_METHODS = {"__call__", "__enter__", "__exit__", "__aenter__", "__aexit__"}


def exports(module_name):
    module = import_module(module_name)
    return {name: getattr(module, name) for name in sorted(module.__all__)}


def is_ours(thing):
    return getattr(thing, "__module__", "").partition(".")[0] == "threadwise"


def is_definition(thing):
    return (inspect.isclass(thing) or inspect.isfunction(thing)) and is_ours(thing)


def source_tree(thing):
    return ast.parse(textwrap.dedent(inspect.getsource(thing))).body[0]


class Surface:
    """Spells types itself: `repr` differs between Pythons, and names modules that are free to move."""

    def __init__(self):
        self.mentioned = []

    def type(self, hint):
        origin, arguments = typing.get_origin(hint), typing.get_args(hint)
        if origin in (typing.Union, types.UnionType):
            return " | ".join(map(self.type, arguments))
        if origin is typing.Literal:
            return f"Literal[{', '.join(map(repr, arguments))}]"
        if origin and arguments:
            return f"{self.type(origin)}[{', '.join(map(self.type, arguments))}]"
        if isinstance(hint, list):
            return f"[{', '.join(map(self.type, hint))}]"
        if hint in (None, types.NoneType, ...):
            return "..." if hint is ... else "None"
        package = hint.__module__.partition(".")[0]
        if is_definition(hint) and hint not in self.mentioned:
            self.mentioned.append(hint)
        is_plain = package in ("builtins", "collections", "threadwise", "typing")
        return hint.__name__ if is_plain else f"{package}.{hint.__name__}"

    def default(self, value):
        if isinstance(value, attrs.Factory):
            return f"{value.factory.__name__}()"
        return value.__name__ if callable(value) else repr(value)

    def function(self, name, function):
        hints, signature = typing.get_type_hints(function), inspect.signature(function)
        parameters = [
            parameter.replace(
                annotation=Text(self.type(hints[key])) if key in hints else parameter.empty,
                default=parameter.default
                if parameter.default is parameter.empty
                else Text(self.default(parameter.default)),
            )
            for key, parameter in signature.parameters.items()
        ]
        is_async = inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)
        result = self.type(hints.get("return", typing.Any))
        return f"{'async ' * is_async}def {name}{inspect.Signature(parameters)} -> {result}"

    def fields(self, kind):
        """In the constructor's order. Those after `*` are given by keyword."""
        hints, is_keyword = typing.get_type_hints(kind), False
        for field in sorted(attrs.fields(kind), key=lambda field: field.kw_only):
            if not field.name.startswith("_"):
                if field.kw_only and not is_keyword:
                    is_keyword = True
                    yield "*"
                default = (
                    "" if field.default is attrs.NOTHING else f" = {self.default(field.default)}"
                )
                yield f"{field.name}: {self.type(hints[field.name])}{default}"

    def constructor(self, kind):
        if attrs.has(kind):
            yield from self.fields(kind)
        elif is_ours(kind.__init__):
            yield self.function("__init__", kind.__init__)
            yield from sorted(
                {
                    node.attr
                    for node in ast.walk(source_tree(kind.__init__))
                    if isinstance(node, ast.Attribute)
                    and isinstance(node.ctx, ast.Store)
                    and re.fullmatch(r"self\.[a-z]\w*", ast.unparse(node))
                }
            )

    def members(self, kind):
        found = {
            k: v for base in reversed(kind.__mro__) if is_ours(base) for k, v in vars(base).items()
        }
        for name, member in sorted(found.items()):
            if name.startswith("_") and name not in SPECIAL_METHODS:
                continue
            if isinstance(member, property):
                result = typing.get_type_hints(member.fget)["return"]
                yield f"property {name}: {self.type(result)}"
            elif isinstance(member, classmethod | staticmethod):
                yield f"{type(member).__name__} {self.function(name, member.__func__)}"
            elif inspect.isfunction(member):
                yield self.function(name, member)
            elif isinstance(member, str | int | float):
                yield f"{name} = {member!r}"

    def describe(self, name, thing):
        if not is_definition(thing):
            return [f"{name} = {self.type(thing)}"]
        if inspect.isfunction(thing):
            return [self.function(name, thing)]
        if issubclass(thing, enum.Enum):
            body = [f"{member.name} = {member.value!r}" for member in thing]
        else:
            body = [*self.constructor(thing), *self.members(thing)]
        public = [thing for module in MODULES for thing in exports(module).values()]
        bases = [
            base.__name__
            for base in thing.__mro__[1:]
            if base in public
            or (base in thing.__bases__ and not is_ours(base) and base is not object)
        ]
        head = f"class {name}({', '.join(bases)})" if bases else f"class {name}"
        return [head, *(f"    {line}" for line in body)]

    def __str__(self):
        lines, public = [], []
        for module in MODULES:
            lines.append(f"# {module}\n")
            for name, thing in exports(module).items():
                lines += [*self.describe(name, thing), ""]
                public.append(thing)
        # Describing a class may mention more, so the list grows under the loop.
        reached = [self.describe(k.__name__, k) for k in self.mentioned if k not in public]
        lines.append("# Not exported, but given to or expected from users\n")
        return "\n".join(lines + [line for each in sorted(reached) for line in (*each, "")])


class Text(str):
    __repr__ = str.__str__


def has_own_docstring(name, thing):
    """By the source: `__doc__` can be inherited or generated, and an alias has none."""
    if is_definition(thing):
        return bool(ast.get_docstring(source_tree(thing)))
    documented = re.compile(rf'^{name}\b[^=\n]* = .*\n(?:[ )\]].*\n)*"""', re.MULTILINE)
    folders = ("domain", "ports", "app", "testing")
    return any(documented.search(p.read_text()) for f in folders for p in (ROOT / f).rglob("*.py"))


@pytest.mark.parametrize("module", MODULES)
def test_every_public_name_has_a_docstring(module):
    assert import_module(module).__doc__
    assert [name for name, it in exports(module).items() if not has_own_docstring(name, it)] == []


@pytest.mark.parametrize("module", ["threadwise", "threadwise.domain", "threadwise.testing"])
def test_type_checkers_see_the_names_that_load_on_first_use(module):
    seen = {
        name.asname: getattr(import_module(node.module), name.name)
        for node in ast.walk(ast.parse(inspect.getsource(import_module(module))))
        if isinstance(node, ast.ImportFrom)
        for name in node.names
        if name.asname
    }
    assert seen == exports(module)


def test_all_that_a_store_or_a_transport_meets_is_exported_beside_it():
    surface, names = Surface(), exports("threadwise.ports")
    for port in ("Store", "Account", "Archive", "Presence"):
        surface.describe(port, names[port])
    for kind in surface.mentioned:  # it grows under the loop
        surface.describe(kind.__name__, kind)
    assert [kind for kind in surface.mentioned if kind not in names.values()] == []


def test_the_surface_is_as_promised():
    surface = str(Surface())
    if os.environ.get("UPDATE_PUBLIC_SURFACE"):
        SNAPSHOT.write_text(surface)
    assert surface == SNAPSHOT.read_text(), "if this is meant, run with UPDATE_PUBLIC_SURFACE=1"


ROUTE_ON_EACH_PLATFORM = """
from email import message_from_string
from importlib.metadata import distributions
from importlib.resources import files
from threadwise.domain import *

assert {each.name for each in distributions()} - {"pip", "setuptools"} == {"attrs", "threadwise"}
assert (files("threadwise") / "py.typed").is_file()

content = {"msgtype": "m.text", "body": "hi", "m.mentions": {"user_ids": ["@bot:x"]}}
event = {"type": "m.room.message", "event_id": "$1", "sender": "@ann:x", "content": content}
routing = route_matrix(event, MatrixPolicy(allow="*"), {}, bot="@bot:x", room_id="!r")
print(routing.content("ok")["m.relates_to"]["event_id"])

post = {"id": "post", "channel_id": "c", "user_id": "ann", "message": "@bot hi"}
bot = {"id": "b", "username": "bot"}
routing = route_mattermost(post, MattermostPolicy(allow="*"), {}, bot=bot, channel_type="O")
print(routing.post("ok")["root_id"])

mail = message_from_string("From: ann@example.org\\nMessage-ID: <1@example.org>\\n\\nhi")
policy = EmailPolicy(address="bot@example.org", allow="*", sender_authentication="off")
print(route_mail(mail, policy, {}).reply("ok")["In-Reply-To"])
"""


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_the_domain_routes_with_nothing_installed_but_attrs(tmp_path):
    venv.create(tmp_path / "venv", with_pip=True)
    python = [tmp_path / "venv/bin/python", "-I"]
    subprocess.check_call([*python, "-m", "pip", "install", "--quiet", "--no-deps", ROOT, "attrs"])
    output = subprocess.check_output(
        [*python, "-c", ROUTE_ON_EACH_PLATFORM], cwd=tmp_path, text=True
    )
    assert output.split() == ["$1", "post", "<1@example.org>"]
