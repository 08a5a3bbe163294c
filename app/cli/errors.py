"""What goes wrong, on standard error: as text, or under `--json` as one object a line."""

import argparse
import json
import sys
from collections.abc import Iterable
from contextvars import ContextVar
from typing import Literal, NoReturn

from threadwise.app.logs import printable

wants_json = ContextVar("wants_json", default=False)


def tell(kind: Literal["error", "warning"], lines: Iterable[str], **fields: object) -> None:
    """The first line says what happened. `fields` are for programs alone."""
    first, *rest = lines
    if wants_json.get():
        details = {"details": [line.strip() for line in rest]} if rest else {}
        print(json.dumps({kind: first, **details, **fields}), file=sys.stderr)
    else:
        print("threadwise:", "\n".join(map(printable, [first, *rest])), file=sys.stderr)


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        if not wants_json.get():
            super().error(message)
        tell("error", [message], usage=" ".join(self.format_usage().split()[1:]))
        self.exit(2)
