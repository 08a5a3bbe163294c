"""docs/configuration.md has every setting and command, with the right defaults, and no others."""

import re
import tomllib
from collections import defaultdict
from pathlib import Path
from typing import Literal, get_args, get_origin

import attrs
import pytest

from tests.support.settings import keys, tables
from threadwise.app.cli import COMMANDS
from threadwise.domain.chat.policy import ChatPolicy
from threadwise.domain.inputs.settings import AccountSettings

PAGE = (Path(__file__).parents[1] / "docs/configuration.md").read_text()
TABLES = tables()
SHARED = {"Every account": AccountSettings, "Chat accounts": ChatPolicy}


def rows_by_section(page):
    """The cells of each row that starts with code. A subheading in plain words opens no section."""
    found, section = defaultdict(list), ""
    for line in page.splitlines():
        if heading := re.fullmatch(r"## (.+)|### (`.+)", line):
            section = (heading[1] or heading[2]).strip("`")
        elif line.startswith("| `"):
            found[section].append([cell.strip() for cell in line.strip("|").split("|")])
    return found


def mistakes(page, table):
    kind, sections = TABLES[table], rows_by_section(page)
    shared = [name for name, base in SHARED.items() if issubclass(kind, base)]
    unlisted = keys(kind)
    for key, default, meaning in (row for name in (table, *shared) for row in sections[name]):
        if (field := unlisted.pop(key.strip("`"), None)) is None:
            yield f"{key} does not exist, or is listed twice"
            continue
        if not is_default(default, field.default):
            yield f"{key} has the default {field.default!r}"
        if not meaning:
            yield f"{key} is not explained"
        for choice in get_args(field.type) if get_origin(field.type) is Literal else ():
            if f'`"{choice}"`' not in default + meaning:
                yield f"{key} also takes {choice}"
    yield from (f"`{key}` is missing" for key in unlisted)


def is_default(cell, default):
    """A value is written as TOML. Words stand for one that is unset or empty."""
    if cell.startswith("`"):
        written = tomllib.loads(f"value = {cell.strip('`')}")["value"]
        written = tuple(written) if isinstance(written, list) else written
        return written == default and isinstance(written, bool) == isinstance(default, bool)
    empty = (None, "", (), Path(), attrs.Factory(dict))
    return default is attrs.NOTHING if cell == "required" else default in empty


@pytest.mark.parametrize("table", TABLES)
def test_a_table_is_as_in_the_code(table):
    assert list(mistakes(PAGE, table)) == []


def test_no_other_table_is_described():
    assert set(rows_by_section(PAGE)) == {*TABLES, *SHARED, "Commands"}


def test_every_command_is_listed():
    cells = " ".join(cell for cell, _ in rows_by_section(PAGE)["Commands"])
    assert sorted(re.findall(r"`(\w+)`", cells)) == sorted(COMMANDS)


@pytest.mark.parametrize(
    ("table", "old", "new", "mistake"),
    [
        ("[http]", "| `port` |", "| port |", "`port` is missing"),
        ("[http]", "| `port` |", "| `tls` | none | x |\n| `port` |", "`tls` does not exist"),
        ("[http]", "| `8280` |", "| `80` |", "`port` has the default 8280"),
        ("[matrix]", "| `homeserver` | required", "| `homeserver` | none", "has the default"),
        ("[matrix]", '`"shared"`', "", "also takes shared"),
    ],
)
def test_a_mistake_would_be_noticed(table, old, new, mistake):
    (found,) = mistakes(PAGE.replace(old, new), table)
    assert mistake in found
