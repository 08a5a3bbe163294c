"""Show how saved messages would be routed, and why. It connects to nothing."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from threadwise.app.cli.options import add_json
from threadwise.app.operations.explain import Explainer


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        type=Path,
        nargs="+",
        metavar="PATH",
        help=".eml, mbox, Maildir, folder, or .json: an Element export or Mattermost post list",
    )
    parser.add_argument(
        "--config", type=Path, metavar="FILE", help="without it, everyone is allowed"
    )
    parser.add_argument(
        "--account", metavar="NAME", help="which account's settings, if several fit"
    )
    parser.add_argument(
        "--bot",
        metavar="NAME",
        help='in chat: a Matrix user id, or Mattermost "username" or "username=id"',
    )
    add_json(parser, "one JSON object a line, one per message")


def run(options: Namespace) -> int:
    explainer = Explainer(options.config, options.account, options.bot)
    return explainer.run(options.paths, as_json=options.json)
