"""Serve until SIGINT or SIGTERM. Prints "threadwise ready" once every account is listening.

SIGHUP reloads the configuration.
"""

import logging
import signal
from argparse import ArgumentParser, Namespace
from contextlib import suppress

from threadwise.app.cli.options import add_config
from threadwise.app.gateway import Gateway
from threadwise.app.logs import LEVELS


def add_arguments(parser: ArgumentParser) -> None:
    add_config(parser)
    parser.add_argument("--json-logs", action="store_true", help="log one JSON object a line")
    about = "the least that is logged, by the gateway and by the agent; default: info"
    parser.add_argument("--log-level", type=str.lower, choices=LEVELS, help=about)


def run(options: Namespace) -> int:
    with suppress(AttributeError, ValueError):  # on Windows, or off the main thread
        signal.signal(signal.SIGHUP, signal.SIG_IGN)  # while the agent is imported
    gateway = Gateway.from_config(options.config)
    logging.root.handlers.clear()  # importing the agent may have added one by accident
    gateway.run(json_logs=options.json_logs, log_level=options.log_level)
    return 0
