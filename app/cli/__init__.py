"""The `threadwise` command. Exit codes: 0 done, 1 failed, 2 wrong arguments or configuration.

Each command is a module here with `add_arguments` and `run`, which may be async. Only the chosen
one is imported.
"""

import argparse
import os
import sys
import traceback
from collections.abc import Coroutine, Sequence
from importlib import import_module
from io import TextIOWrapper
from itertools import takewhile

from threadwise.app import logs
from threadwise.app.cli.errors import Parser, tell, wants_json
from threadwise.domain.inputs.settings import ConfigError
from threadwise.ports.store import StoreError
from threadwise.ports.transport import TransportError

COMMANDS = {
    "demo": "watch the gateway work against servers that it starts on this machine",
    "init": "ask a few questions, and write a configuration that works",
    "check": "try the configuration, and say how to fix each fault",
    "chat": "talk to the agent in the terminal, with no account",
    "run": "serve until stopped",
    "status": "show each account's health, and what waits or has failed",
    "why": "show what became of a message, and why",
    "replay": "show what other settings would have changed",
    "send": "queue a message to a thread, channel or address",
    "retry": "try failed turns and sends again",
    "pause": "silence the bot in a session that a person takes over",
    "resume": "let the bot answer in a paused session again",
    "forget": "erase a session or a person",
    "explain": "show how saved messages would be routed, and why",
    "rename": "carry an account's state over to its new name",
    "migrate": "copy the SQLite state into PostgreSQL",
}


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    if isinstance(sys.stdout, TextIOWrapper) and sys.stdout.errors in ("strict", "surrogateescape"):
        sys.stdout.reconfigure(errors="backslashreplace")  # the locale may lack people's letters
    # Before parsing, since that may be what fails.
    as_json = not {"--json", "--json-logs"}.isdisjoint(takewhile("--".__ne__, arguments))
    logs.format_stray_lines(as_json=as_json)
    before = wants_json.set(as_json)
    try:
        return _run(arguments)
    except Exception as error:
        if not as_json:
            raise
        tell("error", [f"internal error: {error!r}"], trace=traceback.format_exc())
        return 1
    finally:
        wants_json.reset(before)


def _run(arguments: Sequence[str]) -> int:
    options = _parser(chosen=arguments[:1]).parse_args(arguments)
    try:
        result = options.run(options)
        if isinstance(result, Coroutine):
            import asyncio  # slow to import

            result = asyncio.run(result)
        return int(result)
    except ConfigError as error:
        lines = [f"  {key}: {problem}" for key, problem in error.faults]
        faults = [{"key": key, "problem": problem} for key, problem in error.faults]
        tell("error", ["the configuration cannot be used", *lines], faults=faults)
        return 2
    except (StoreError, TransportError) as error:
        tell("error", [str(error)])
        return 1
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object) -> None:
        from importlib.metadata import version  # slow to import

        print(f"threadwise {version('threadwise')}")
        parser.exit()


def _parser(chosen: Sequence[str]) -> argparse.ArgumentParser:
    parser = Parser(
        prog="threadwise",
        description="A durable gateway for bots that answers in the right thread.",
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, about in COMMANDS.items():
        # A flag that may be shortened today could never get a sibling.
        command = commands.add_parser(
            name,
            help=about,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        if name in chosen:
            module = import_module(f"threadwise.app.cli.{name}")
            command.description = module.__doc__
            command.set_defaults(run=module.run)
            module.add_arguments(command)
    return parser
