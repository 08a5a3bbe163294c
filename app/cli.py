"""The `threadwise` command. Exit codes: 0 done, 1 failed, 2 wrong arguments or configuration."""

import argparse
import logging
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from threadwise.app.logs import printable
from threadwise.domain.settings import ConfigError
from threadwise.ports.store import StoreError
from threadwise.ports.transport import TransportError


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        return int(options.command(options))
    except ConfigError as error:
        print("threadwise: the configuration cannot be used", file=sys.stderr)
        for key, problem in error.faults:
            print(printable(f"  {key}: {problem}"), file=sys.stderr)
        return 2
    except (StoreError, TransportError) as error:
        print(printable(f"threadwise: {error}"), file=sys.stderr)
        return 1
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="threadwise",
        description="A durable gateway for bots that answers in the right thread.",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    run = commands.add_parser(
        "run", help="serve until stopped", description="Serve until SIGINT or SIGTERM."
    )
    run.add_argument(
        "--config",
        type=Path,
        default="threadwise.toml",
        metavar="FILE",
        help="default: %(default)s",
    )
    run.add_argument("--json-logs", action="store_true", help="log one JSON object a line")
    run.set_defaults(command=_run)

    about = "copy the SQLite state into the empty PostgreSQL database that [store] url names"
    migrate = commands.add_parser("migrate", help=about, description=about)
    migrate.add_argument(
        "--config",
        type=Path,
        default="threadwise.toml",
        metavar="FILE",
        help="default: %(default)s",
    )
    migrate.set_defaults(command=_migrate)

    about = "watch the gateway work against servers that it starts on this machine"
    demo = commands.add_parser("demo", help=about, description=f"{about.capitalize()}.")
    demo.add_argument("--keep", action="store_true", help="leave it all running until Ctrl-C")
    demo.set_defaults(command=_demo)

    about = "show how saved messages would be routed, and why; it connects to nothing"
    explain = commands.add_parser("explain", help=about, description=f"{about.capitalize()}.")
    explain.add_argument(
        "paths",
        type=Path,
        nargs="+",
        metavar="PATH",
        help=".eml, mbox, Maildir, folder, or .json: an Element export or Mattermost post list",
    )
    explain.add_argument(
        "--config", type=Path, metavar="FILE", help="without it, everyone is allowed"
    )
    explain.add_argument(
        "--account", metavar="NAME", help="which account's settings, if several fit"
    )
    explain.add_argument(
        "--json", action="store_true", help="print one object a line, one per message"
    )
    explain.add_argument(
        "--bot",
        metavar="NAME",
        help='in chat: a Matrix user id, or Mattermost "username" or "username=id"',
    )
    explain.set_defaults(command=_explain)
    return parser


def _run(options: argparse.Namespace) -> int:
    from threadwise.app.gateway import Gateway

    gateway = Gateway.from_config(options.config)
    logging.root.handlers.clear()  # importing the agent may have added one by accident
    gateway.run(json_logs=options.json_logs)
    return 0


def _explain(options: argparse.Namespace) -> int:
    from threadwise.app.explain.main import Explainer

    return Explainer(options.config, options.account, options.bot).run(
        options.paths, as_json=options.json
    )


def _migrate(options: argparse.Namespace) -> int:
    import asyncio

    from threadwise.adapters.clock import SystemClock
    from threadwise.adapters.store.moving import move
    from threadwise.app.config import load_config

    store, clock = load_config(options.config).store, SystemClock()
    if not (store.url and store.directory):
        raise ConfigError([("store.url", "is required: it names the database to move to")])
    rows = asyncio.run(move(store.directory, store.database(clock), clock))
    print(f"Copied {rows:,} rows. {store.directory} is no longer used.")
    return 0


def _demo(options: argparse.Namespace) -> int:
    from threadwise.app.demo.main import run_demo

    return run_demo(keep=options.keep)
