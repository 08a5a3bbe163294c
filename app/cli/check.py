"""Try the configuration: connect to each account, the agent and the store, and name each fix.

It sends no message, starts no turn and moves no cursor, so it is safe while the gateway runs.
Exit codes: 0 no fault (there may be warnings), 1 a fault, 2 the file is wrong.
"""

import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from contextlib import redirect_stdout

from attrs import asdict
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from threadwise.app.cli.options import add_config, add_json
from threadwise.app.config.environment import stands_alone
from threadwise.app.config.file import NO_ACCOUNTS, load_config
from threadwise.app.logs import printable
from threadwise.app.operations.check import Part, check_all, count, run_blocking
from threadwise.app.operations.stranded import left_behind
from threadwise.domain.inputs.settings import ConfigError
from threadwise.domain.routing.agents import needs_default
from threadwise.ports.checks import Finding

_COLOURS = {"ok": "green", "warning": "yellow", "fault": "bold red"}
_UNWRAPPED = 1_000


def add_arguments(parser: ArgumentParser) -> None:
    add_config(parser)
    add_json(parser)


def run(options: Namespace) -> int:
    try:
        with redirect_stdout(sys.stderr):  # the agent's module may print
            config = load_config(options.config, needs_agent=False, needs_accounts=False)
    except ConfigError as error:
        if not options.json:
            raise
        _print_json([Part("config", [Finding("fault", *fault) for fault in error.faults])])
        return 2
    source = "the environment, with no file," if stands_alone(options.config) else options.config
    is_valid = Finding("ok", "file", printable(f"{source} is valid"))
    of_file = is_valid if config.accounts else Finding("fault", *NO_ACCOUNTS)
    ignored = [
        Finding("warning", "variable", f"{name} sets nothing", fix)
        for name, fix in config.ignored_variables.items()
    ]
    fix = "`threadwise run` needs one; a program that passes its own agent does not"
    names = [account.name for account in config.accounts]
    is_agentless = not config.agent and needs_default(config.routes, names)
    agentless = [Finding("warning", "agent", "there is no [agent] table", fix)] * is_agentless
    renamed = run_blocking(left_behind(config, options.config))
    parts = [
        Part("config", [of_file, *ignored, *agentless, *renamed]),
        *run_blocking(
            check_all(config.accounts, config.agents, config.store, config.http, config.routes)
        ),
    ]
    if options.json:
        _print_json(parts)
    else:
        print_table(parts)
        print(f"\n{_summary(parts)}")
    if not config.accounts:
        return 2
    return 1 if count(parts, "fault") else 0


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


def _summary(parts: Sequence[Part]) -> str:
    numbers = {status: count(parts, status) for status in ("fault", "warning")}
    words = [f"{n or 'no'} {status}{'s' * (n != 1)}" for status, n in numbers.items()]
    return ", ".join(words).capitalize() + "."


def _print_json(parts: Sequence[Part]) -> None:
    findings = [{"part": p.name} | asdict(finding) for p in parts for finding in p.findings]
    print(json.dumps({"ok": not count(parts, "fault"), "findings": findings}))
