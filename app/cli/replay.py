"""Run the recorded traffic through other settings, and show what would change. Nothing is sent.

  cp threadwise.toml other.toml   # and edit it
  threadwise replay --config other.toml

Accounts are matched by name. Messages are recorded without their words, so a policy function of
your own that reads the text sees none.
"""

from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from threadwise.app.cli.options import add_json
from threadwise.app.cli.terminal import counted, indented, show, warn
from threadwise.app.config.environment import DEFAULT_CONFIG
from threadwise.app.config.file import load_operator_config
from threadwise.app.operations.replay import compare
from threadwise.domain.inputs.wire import Json
from threadwise.ports.store import NoState
from threadwise.ports.transport import Account

_SHOWN = 20


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--config",
        type=Path,
        default=DEFAULT_CONFIG,
        metavar="FILE",
        help="the settings to try; default: %(default)s, with what variables set",
    )
    parser.add_argument(
        "--from",
        dest="source",
        type=Path,
        metavar="FILE",
        help="the configuration whose state holds the traffic; by default the one to try if it "
        f"has a state, or else the {DEFAULT_CONFIG} beside it",
    )
    add_json(parser)


async def run(options: Namespace) -> int:
    accounts = load_operator_config(options.config).accounts
    report, left_out = await _compare(options.source, options.config, accounts)
    for name in left_out:
        warn(f"the traffic of account {name} is left out: there are no rules for it to replay")
    show(report, _lines(report), as_json=options.json)
    return 0


async def _compare(
    source: Path | None, tried: Path, accounts: list[Account]
) -> tuple[Json, list[str]]:
    try:
        async with load_operator_config(source or tried).store.open_records() as records:
            return await compare(records, accounts)
    except NoState as none:
        beside = tried.with_name(DEFAULT_CONFIG)
        if source or beside == tried or not beside.exists():
            raise NoState(f"{none}; name the running configuration with --from") from None
        return await _compare(beside, tried, accounts)


def _lines(report: Json) -> Iterator[str]:
    for account in report["accounts"]:
        changes = list(_changes(account))
        yield f"{account['name']}: {counted(account['compared'], 'message')} replayed"
        yield from indented(changes or ["nothing would change"])


def _changes(account: Json) -> Iterator[str]:
    def verdict(decision: Json) -> str:
        return f"{decision['verdict']} ({decision['reason']})"

    alike = Counter(
        (each["sender"], verdict(each["was"]), verdict(each["would_be"]))
        for each in account["changed"]
    )
    yield from _some(
        [
            f"{sender}, {counted(count, 'message')}: {was} -> {would_be}"
            for (sender, was, would_be), count in alike.most_common()
        ]
    )
    for merge in account["merges"][:_SHOWN]:
        yield f"{len(merge['sessions'])} sessions would merge into {merge['into']}"
        yield from indented(_some(merge["sessions"]))
    for split in account["splits"][:_SHOWN]:
        yield f"{split['session']} would split into {len(split['into'])} sessions"
        yield from indented(_some(split["into"]))
    if max(len(account["merges"]), len(account["splits"])) > _SHOWN:
        yield "and more; --json has all"


def _some(lines: list[str]) -> Iterator[str]:
    yield from lines[:_SHOWN]
    if len(lines) > _SHOWN:
        yield f"and {len(lines) - _SHOWN:,} more; --json has all"
