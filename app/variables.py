"""Variables that look like THREADWISE_<TABLE>__<KEY>, and set nothing."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from difflib import get_close_matches

from threadwise.app.tables import Variables
from threadwise.domain.text import one_line
from threadwise.ports.checks import Finding

_OURS = "THREADWISE_"


def ignored_variables(
    read: Variables, environment: Iterable[str] = os.environ
) -> Iterator[Finding]:
    prefixes = tuple(sorted(read.prefixes))
    for name in sorted(environment):
        if name.startswith(prefixes) or name in read.referenced:
            continue
        if name.upper().startswith(_OURS) and (fix := _fix(name.upper(), prefixes)):
            yield Finding(
                "warning", "variable", f"{one_line(name)} sets nothing", one_line(fix, 500)
            )


def _fix(name: str, prefixes: Collection[str]) -> str | None:
    """None for a name that is no override at all, such as one that the agent reads."""
    tables = [prefix.removeprefix(_OURS).removesuffix("__") for prefix in prefixes]
    written = name.removeprefix(_OURS).replace("-", "_")
    for table in sorted(tables, key=len, reverse=True):
        if key := re.fullmatch(f"{re.escape(table)}_+(.+)", written):
            return f"rename it to {_OURS}{table}__{key[1]}"
    table, is_override, rest = written.partition("__")
    if not is_override:
        return None
    for nearest in get_close_matches(table, tables, n=1, cutoff=0.7):
        return f"rename it to {_OURS}{nearest}__{rest}"
    return f"unset it, or start it with one of {', '.join(prefixes)}"
