"""Copy the SQLite state into the empty PostgreSQL database that [store] url names.

Stop the gateway first. The SQLite state is left as it is.
"""

from argparse import ArgumentParser, Namespace

from threadwise.app.cli.options import add_config
from threadwise.app.config.file import load_operator_config


def add_arguments(parser: ArgumentParser) -> None:
    add_config(parser)


async def run(options: Namespace) -> int:
    store = load_operator_config(options.config).store
    rows = await store.migrate()
    print(f"Copied {rows:,} rows. {store.directory} is no longer used; delete it once all works.")
    return 0
