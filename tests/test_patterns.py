"""Before Python 3.11.5, `(?:ab?c)*+` keeps what a failed last round has read (CPython gh-100061).

Debian 12 ships 3.11.2. An atomic group, `(?>ab?c)*+`, means the same and is right there too.
"""

import re
from contextlib import suppress
from importlib import import_module
from pkgutil import walk_packages
from re import _parser as parser

import threadwise

SAFE = {parser.ATOMIC_GROUP, parser.IN, parser.ANY, parser.LITERAL, parser.NOT_LITERAL}


def is_affected(node):
    if isinstance(node, tuple) and node and node[0] is parser.POSSESSIVE_REPEAT:
        _, _, repeated = node[1]
        if len(repeated) > 1 or repeated[0][0] not in SAFE:
            return True
    return isinstance(node, tuple | list | parser.SubPattern) and any(map(is_affected, node))


def patterns():
    for module in walk_packages(threadwise.__path__, "threadwise."):
        if module.name == "threadwise.__main__":
            continue
        with suppress(ModuleNotFoundError):  # an extra that this Python lacks
            for name, value in vars(import_module(module.name)).items():
                if isinstance(value, re.Pattern):
                    yield f"{module.name}.{name}", parser.parse(value.pattern, value.flags)


def test_the_fault_is_recognised():
    assert is_affected(parser.parse("x|(y(?:ab?c)*+)"))
    assert not is_affected(parser.parse("x|(y(?>ab?c)*+)[ab]*+"))


def test_every_possessive_group_is_atomic():
    found = dict(patterns())
    assert "threadwise.domain.email.subjects._ALL_PREFIXES" in found
    assert [name for name, tree in found.items() if is_affected(tree)] == []
