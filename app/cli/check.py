"""Try the configuration: connect to each account, the agent and the store, and name each fix.

It sends no message, starts no turn and moves no cursor, so it is safe while the gateway runs.
Exit codes: 0 no fault (there may be warnings), 1 a fault, 2 the file is wrong.
"""

import sys
from argparse import ArgumentParser, Namespace
from contextlib import redirect_stdout

from threadwise.app.cli.findings import print_json, print_table, summary
from threadwise.app.cli.options import add_config, add_json
from threadwise.app.config.file import load_config
from threadwise.app.logs import printable
from threadwise.app.operations.check import Part, check_all, count, wait_for
from threadwise.domain.inputs.settings import ConfigError
from threadwise.ports.checks import Finding


def add_arguments(parser: ArgumentParser) -> None:
    add_config(parser)
    add_json(parser)


def run(options: Namespace) -> int:
    try:
        with redirect_stdout(sys.stderr):  # the agent's module may print
            config = load_config(options.config, needs_agent=False)
    except ConfigError as error:
        if not options.json:
            raise
        print_json([Part("config", [Finding("fault", *fault) for fault in error.faults])])
        return 2
    is_valid = Finding("ok", "file", printable(f"{options.config} is valid"))
    ignored = [
        Finding("warning", "variable", f"{name} sets nothing", fix)
        for name, fix in config.ignored_variables.items()
    ]
    fix = "`threadwise run` needs one; a program that passes its own agent does not"
    agentless = (
        [] if config.agent else [Finding("warning", "agent", "there is no [agent] table", fix)]
    )
    parts = [
        Part("config", [is_valid, *ignored, *agentless]),
        *wait_for(check_all(config.accounts, config.agent, config.store, config.http)),
    ]
    if options.json:
        print_json(parts)
    else:
        print_table(parts)
        print(f"\n{summary(parts)}")
    return 1 if count(parts, "fault") else 0
