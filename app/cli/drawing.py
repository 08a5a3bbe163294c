"""Explained messages as thread trees."""

from collections.abc import Iterable

from rich.console import Console
from rich.text import Text
from rich.tree import Tree

from threadwise.domain.inputs.text import one_line
from threadwise.domain.inputs.wire import Json

_COLOURS = {"answer": "green", "observe": "blue", "ignore": "yellow"}


def draw(rows: Iterable[Json]) -> None:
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
