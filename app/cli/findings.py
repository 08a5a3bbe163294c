"""Findings as a table, or as JSON."""

import json
from collections.abc import Sequence

from attrs import asdict
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from threadwise.app.operations.check import Part, count

_COLOURS = {"ok": "green", "warning": "yellow", "fault": "bold red"}
_UNWRAPPED = 1_000


def print_table(parts: Sequence[Part]) -> None:
    table = Table(
        *(Column(no_wrap=True) for _ in range(3)),
        Column(overflow="fold"),
        box=None,
        show_header=False,
        pad_edge=False,
    )
    for part in parts:
        for finding in part.findings:
            table.add_row(
                Text(finding.status, _COLOURS[finding.status]),
                Text(part.name, "bold"),
                Text(finding.topic),
                Text.assemble(finding.detail, (finding.fix and f"\nfix: {finding.fix}", "cyan")),
            )
    console = Console() if Console().is_terminal else Console(width=_UNWRAPPED)
    with console.capture() as capture:
        console.print(table)
    print(*(line.rstrip() for line in capture.get().splitlines()), sep="\n")


def summary(parts: Sequence[Part]) -> str:
    numbers = {status: count(parts, status) for status in ("fault", "warning")}
    words = [f"{n or 'no'} {status}{'s' * (n != 1)}" for status, n in numbers.items()]
    return ", ".join(words).capitalize() + "."


def print_json(parts: Sequence[Part]) -> None:
    findings = [{"part": p.name} | asdict(finding) for p in parts for finding in p.findings]
    print(json.dumps({"ok": not count(parts, "fault"), "findings": findings}))
