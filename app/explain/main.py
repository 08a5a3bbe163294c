"""Reading the input and printing the result."""

import json
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from rich.console import Console
from rich.progress import Progress
from rich.text import Text
from rich.tree import Tree

from threadwise.app.config import load_accounts
from threadwise.app.explain.mail import ANYONE, SavedMail, explain_mails, load_mail
from threadwise.app.explain.sources import UnreadableInput, files_in, mails_in
from threadwise.app.logs import printable
from threadwise.domain.email.policy import EmailPolicy
from threadwise.domain.routing import Json
from threadwise.domain.settings import ConfigError
from threadwise.domain.text import one_line

_BIG_INPUT_BYTES = 2 * 2**20
_COLOURS = {"answer": "green", "observe": "blue", "ignore": "yellow"}


def explain(
    paths: Sequence[Path], *, config: Path | None, account: str | None, as_json: bool
) -> int:
    """A file that cannot be read is reported, and the others are still explained."""
    policy = _policy(config, account)
    problems: list[str] = []
    rows = explain_mails(_load(paths, problems), policy)
    if as_json:
        sys.stdout.writelines(json.dumps(row) + "\n" for row in rows)
    else:
        _draw(rows)
    for problem in problems:
        print(printable(f"threadwise: {problem}"), file=sys.stderr)
    return 1 if problems else 0


def _policy(config: Path | None, name: str | None) -> EmailPolicy:
    if config is None:
        return ANYONE
    accounts = [
        a for a in load_accounts(config) if isinstance(a, EmailPolicy) and name in (None, a.name)
    ]
    if len(accounts) != 1:
        raise ConfigError(
            [("email", f"{len(accounts)} accounts fit; there must be one, or --account to name it")]
        )
    return accounts[0]


def _load(paths: Sequence[Path], problems: list[str]) -> list[SavedMail]:
    sizes: dict[Path, int] = {}
    for path in paths:
        try:
            sizes |= {file: file.stat().st_size for file in files_in(path)}
        except (OSError, UnreadableInput) as error:
            problems.append(_problem(path, error))
    total = sum(sizes.values())
    mails = []
    console = Console(stderr=True)
    with Progress(
        console=console, transient=True, disable=total < _BIG_INPUT_BYTES or not console.is_terminal
    ) as progress:
        bar = progress.add_task("Reading", total=total)
        for file in sizes:
            try:
                for source, raw in mails_in(file):
                    mails.append(load_mail(source, raw))
                    progress.advance(bar, len(raw))
            except (OSError, UnreadableInput) as error:
                problems.append(_problem(file, error))
    return mails


def _problem(path: Path, error: Exception) -> str:
    return f"cannot read {path}: {error.strerror}" if isinstance(error, OSError) else str(error)


def _draw(rows: Iterable[Json]) -> None:
    trees: dict[str, Tree] = {}
    for row in rows:
        if row["thread"] not in trees:
            trees[row["thread"]] = Tree(
                Text(one_line(row["subject"] or "(no subject)"), "bold"), guide_style="dim"
            )
        reply = [f"{key} {', '.join(addresses)}" for key, addresses in (row["reply"] or {}).items()]
        details = filter(
            None, [row["source"], row["session"] and f"session {row['session']}", "; ".join(reply)]
        )
        trees[row["thread"]].add(
            Text.assemble(
                (f"{row['verdict']} ({row['reason']}) ", _COLOURS[row["verdict"]]),
                (one_line(row["sender"] or "nobody"), "cyan"),
                f"  {one_line(row['text'], 60)}",
                *((f"\n{one_line(detail, 400)}", "dim") for detail in details),
            )
        )
    console = Console()
    for tree in trees.values():
        console.print(tree, "")
