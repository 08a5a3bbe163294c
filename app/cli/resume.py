"""Let the bot answer in a paused session again, as `!resume` does.

Timers that came due and approved drafts go on at once. Exits 1 if there is no such session.
"""

from argparse import ArgumentParser, Namespace

from threadwise.app.cli.pause import add_session, tell
from threadwise.app.config.file import load_operator_config


def add_arguments(parser: ArgumentParser) -> None:
    add_session(parser)


async def run(options: Namespace) -> int:
    async with load_operator_config(options.config).store.open_records() as records:
        return tell(await records.resume(options.session), options)
