"""Copy the SQLite state into the empty PostgreSQL database that [store] url names.

Stop the gateway first. The SQLite state is left as it is.
"""

from argparse import ArgumentParser, Namespace

from threadwise.app.cli.options import add_config, add_json
from threadwise.app.cli.terminal import show
from threadwise.app.config.file import load_operator_config


def add_arguments(parser: ArgumentParser) -> None:
    add_config(parser)
    add_json(parser)


async def run(options: Namespace) -> int:
    store = load_operator_config(options.config).store
    rows = await store.migrate()
    summary = (
        f"Copied {rows:,} rows. {store.directory} is no longer used; delete it once all works."
    )
    show({"rows": rows, "directory": str(store.directory)}, [summary], as_json=options.json)
    return 0
