"""Score `threadwise explain` on a mail corpus: python benchmarks/mail_corpus.py FOLDER

The folder has threading/, automatic/, replies/ and mime/, each with .eml files and an expected.json.
"""

import json
import subprocess
import sys
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

Rows = dict[str, dict[str, Any]]


def explain(folder: Path) -> Rows:
    command = [sys.executable, "-m", "threadwise", "explain", "--json", str(folder)]
    output = subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout
    return {Path(row["source"]).name: row for row in map(json.loads, output.splitlines())}


def threading(rows: Rows, expected: list[list[str]]) -> tuple[str, list[str]]:
    found = defaultdict(set)
    for name, row in rows.items():
        found[row["thread"]].add(name)
    wrong = [group[0] for group in expected if set(group) not in found.values()]
    return f"{len(expected) - len(wrong)} of {len(expected)} threads exact", wrong


def automatic(rows: Rows, expected: dict[str, bool]) -> tuple[str, list[str]]:
    wrong = [name for name, truth in expected.items() if rows[name]["automatic"] != truth]
    total, errors = Counter(expected.values()), Counter(expected[name] for name in wrong)
    caught = f"{total[True] - errors[True]} of {total[True]} caught"
    return f"{caught}, {errors[False]} of {total[False]} people misjudged", wrong


def replies(rows: Rows, expected: dict[str, str]) -> tuple[str, list[str]]:
    words = {name: (rows[name]["text"].split(), text.split()) for name, text in expected.items()}
    wrong = [name for name, (got, wanted) in words.items() if got != wanted]
    lossy = sum(bool(Counter(wanted) - Counter(got)) for got, wanted in words.values())
    return f"{len(words) - len(wrong)} of {len(words)} exact, wanted words lost in {lossy}", wrong


def mime(rows: Rows, expected: Rows) -> tuple[str, list[str]]:
    wrong = [
        name
        for name, truth in expected.items()
        if (rows[name]["subject"].split(), rows[name]["sender"], rows[name]["attachments"])
        != (truth["subject"].split(), truth["from"], truth["attachments"])
    ]
    return f"{len(expected) - len(wrong)} of {len(expected)} exact", wrong


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    for score in (threading, automatic, replies, mime):
        folder = Path(sys.argv[1], score.__name__)
        summary, misses = score(
            explain(folder), json.loads((folder / "expected.json").read_bytes())
        )
        print(f"{score.__name__:<10} {summary}", *misses, sep="\n    ")
