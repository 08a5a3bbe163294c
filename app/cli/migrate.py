"""Copy the SQLite state into the empty PostgreSQL database that [store] url names.

Stop the gateway first. The SQLite state is left as it is.
"""

import asyncio
from argparse import ArgumentParser, Namespace

from threadwise.app.cli.options import add_config
from threadwise.app.config.file import load_operator_config
from threadwise.app.config.registry import SystemClock, move_state
from threadwise.domain.inputs.settings import ConfigError


def add_arguments(parser: ArgumentParser) -> None:
    add_config(parser)


def run(options: Namespace) -> int:
    store, clock = load_operator_config(options.config).store, SystemClock()
    if not (store.url and store.directory):
        raise ConfigError([("store.url", "is required: it names the database to move to")])
    rows = asyncio.run(move_state(store.directory, store.database(clock), clock))
    print(f"Copied {rows:,} rows. {store.directory} is no longer used; delete it once all works.")
    return 0
