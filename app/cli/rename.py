"""Carry an account's state over to its new name: position, keys, sessions and all that waits.

Stop the gateway, and give the account its new name in the configuration first.
"""

from argparse import ArgumentParser, Namespace

from threadwise.app.cli.options import add_config, add_json, something
from threadwise.app.cli.terminal import show
from threadwise.app.config.file import load_operator_config
from threadwise.domain.inputs.settings import ConfigError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("old", type=something, metavar="OLD", help="the name that the state has")
    parser.add_argument("new", type=something, metavar="NEW", help="the name that is configured")
    add_config(parser)
    add_json(parser)


async def run(options: Namespace) -> int:
    config, old, new = load_operator_config(options.config), options.old, options.new
    names = [account.name for account in config.accounts]
    if old in names:
        raise ConfigError([("accounts", f"{old!r} is still configured; change its name first")])
    if new not in names:
        raise ConfigError([("accounts", f"none is named {new!r}, only: {', '.join(names)}")])
    was_merged = await config.store.rename(old, new, config.limits.record_retention_days)
    lines = [f"Renamed {old} to {new}. Its session keys now begin with {new}/."]
    if was_merged:
        lines.append(
            "Both names had been served. The next start answers what was skipped in between."
        )
    show({"old": old, "new": new, "merged": was_merged}, lines, as_json=options.json)
    return 0
