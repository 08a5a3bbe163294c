"""The commands, flags, settings and HTTP routes that are promised. After a change that is meant:

UPDATE_PUBLIC_SURFACE=1 pytest tests/test_operator_surface.py
"""

import argparse
import os
from importlib import import_module
from pathlib import Path
from unittest.mock import create_autospec

import attrs

from tests.support.settings import keys, tables
from tests.test_public_surface import Surface
from threadwise.app.cli import COMMANDS
from threadwise.app.web.access import Access
from threadwise.app.web.inspector import Inspector
from threadwise.app.web.monitoring import Monitor
from threadwise.app.web.outbox import Outbox
from threadwise.app.web.review import Review
from threadwise.app.web.sends import Sends
from threadwise.app.web.server import routes

SNAPSHOT = Path(__file__).with_name("operator_surface.txt")


def argument(action):
    """Placeholders and help are wording, and free to change."""
    is_repeatable = isinstance(action, argparse._AppendAction)
    value = {0: "", None: "VALUE", "?": "[VALUE]", "*": "[VALUE...]", "+": "VALUE..."}[action.nargs]
    words = [
        *action.option_strings,
        value,
        action.option_strings and action.required and "(required)",
        is_repeatable and "(repeatable)",
        action.choices and f"of {', '.join(action.choices)}",
        action.default not in (None, []) and action.nargs != 0 and f"= {action.default}",
    ]
    return " ".join(filter(None, words))


def command_lines():
    for name in sorted(COMMANDS):
        parser = argparse.ArgumentParser(add_help=False)
        import_module(f"threadwise.app.cli.{name}").add_arguments(parser)
        yield f"\nthreadwise {name}"
        # The sort is stable, so arguments without a flag keep their order.
        for action in sorted(parser._actions, key=lambda action: action.option_strings):
            yield f"    {argument(action)}"


def setting_lines():
    for table, kind in sorted(tables().items()):
        yield f"\n{table}" if table.startswith("[") else f"\n[agent] {table}"
        for key, field in sorted(keys(kind).items()):
            default = "" if field.default is attrs.NOTHING else f" = {field.default!r}"
            yield f"    {key}: {Surface().type(field.type)}{default}{' (secret)' * (not field.repr)}"


def route_lines():
    access, *others = (
        create_autospec(kind, instance=True)
        for kind in (Access, Monitor, Sends, Inspector, Outbox, Review)
    )
    access.for_programs.return_value = "token"
    access.for_people.return_value = "token or login"
    yield ""
    for route in sorted(routes(access, *others), key=lambda route: (route.path, route.method)):
        guard = route.handler if isinstance(route.handler, str) else "open"
        yield f"{route.method} {route.path} ({guard})"


def test_the_surface_is_as_promised():
    lines = [
        *("# Commands", *command_lines()),
        *("\n# Settings", *setting_lines()),
        *("\n# HTTP routes", *route_lines()),
    ]
    surface = "\n".join(lines) + "\n"
    if os.environ.get("UPDATE_PUBLIC_SURFACE"):
        SNAPSHOT.write_text(surface)
    assert surface == SNAPSHOT.read_text(), "if this is meant, run with UPDATE_PUBLIC_SURFACE=1"
