"""Variables that look like THREADWISE_<TABLE>__<KEY>, and set nothing."""

import re
from collections.abc import Collection, Iterable
from difflib import get_close_matches

from threadwise.app.config.tables import Variables
from threadwise.domain.inputs.text import one_line

_OURS = "THREADWISE_"


def ignored_variables(read: Variables, environment: Iterable[str]) -> dict[str, str]:
    """Each one's name, with the fix."""
    prefixes = tuple(sorted(read.prefixes))
    return {
        one_line(name): one_line(fix, 500)
        for name in sorted(environment)
        if name.upper().startswith(_OURS)
        and not (name.startswith(prefixes) or name in read.referenced)
        and (fix := _fix(name.upper(), prefixes))
    }


def _fix(name: str, prefixes: Collection[str]) -> str | None:
    """None for a name that is no override at all, such as one that the agent reads."""
    if name == f"{_OURS}CONFIG":
        return "name the file with --config"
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
