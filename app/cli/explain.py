"""Show how saved messages would be routed, and why. It connects to nothing."""

import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from rich.console import Console
from rich.progress import Progress
from rich.text import Text
from rich.tree import Tree

from threadwise.app.cli.options import add_json
from threadwise.app.cli.terminal import complain, warn
from threadwise.app.config.file import load_accounts
from threadwise.app.config.registry import platforms
from threadwise.app.operations.explain import Explainer
from threadwise.domain.inputs.text import one_line
from threadwise.domain.inputs.wire import Json

_BIG_INPUT_BYTES = 2 * 2**20
_COLOURS = {"answer": "green", "observe": "blue", "ignore": "yellow"}


def add_arguments(parser: ArgumentParser) -> None:
    about = "; ".join(each.reader.reads for each in platforms().values() if each.reader)
    parser.add_argument("paths", type=Path, nargs="+", metavar="PATH", help=about)
    parser.add_argument("--config", type=Path, metavar="FILE", help="without it, all are allowed")
    parser.add_argument("--account", metavar="NAME", help="whose settings, if several accounts fit")
    about = 'in chat: its user id, or where mentions go by name "username" or "username=id"'
    parser.add_argument("--bot", metavar="NAME", help=about)
    add_json(parser, "one JSON object a line, one per message")


def run(options: Namespace) -> int:
    accounts = None
    if options.config:
        accounts = [a for a in load_accounts(options.config) if options.account in (None, a.name)]
    progress = Progress(console=Console(stderr=True), transient=True, disable=True)
    bar = progress.add_task("Reading")
    advance = partial(progress.advance, bar)
    explainer = Explainer(
        [
            each.reader(accounts=accounts, bot=options.bot or "", warn=warn, advance=advance)
            for each in platforms().values()
            if each.reader
        ]
    )
    sizes = explainer.sizes(options.paths)
    progress.update(bar, total=(total := sum(sizes.values())))
    progress.disable = total < _BIG_INPUT_BYTES or not progress.console.is_terminal
    with progress:
        rows = explainer.rows(sizes)
    if options.json:
        sys.stdout.writelines(json.dumps(row) + "\n" for row in rows)
    else:
        _draw(rows)
    for problem in explainer.problems:
        complain(problem)
    return 1 if explainer.problems else 0


def _draw(rows: Iterable[Json]) -> None:
    trees: dict[str, Tree] = {}
    for row in rows:
        if row["thread"] not in trees:
            trees[row["thread"]] = Tree(
                Text(one_line(row["subject"] or row["thread"]), "bold"), guide_style="dim"
            )
        reply = [
            f"{key} {value if isinstance(value, str) else ', '.join(value)}"
            for key, value in (row["reply"] or {}).items()
            if value and key in ("to", "cc", "thread")
        ]
        details = [
            row["source"],
            row["session"] and f"session {row['session']}",
            reply and f"reply: {'; '.join(reply)}",
        ]
        trees[row["thread"]].add(
            Text.assemble(
                (f"{row['verdict']} ({row['reason']}) ", _COLOURS[row["verdict"]]),
                (one_line(row["sender"] or "nobody"), "cyan"),
                f"  {one_line(row['text'], 60)}",
                *((f"\n{one_line(detail, 400)}", "dim") for detail in details if detail),
            )
        )
    console = Console()
    for tree in trees.values():
        console.print(tree, "")
