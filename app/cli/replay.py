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

from attrs import asdict

from threadwise.adapters.store.database import NoState, Transaction
from threadwise.adapters.store.records import rows
from threadwise.app.cli.options import DEFAULT_CONFIG, add_json
from threadwise.app.cli.terminal import complain, counted, indented, show
from threadwise.app.config.file import load_operator_config
from threadwise.app.operations.visiting import visit
from threadwise.domain.audit.records import MessageRecord
from threadwise.domain.audit.replay import Difference, replay
from threadwise.domain.chat.policy import ChatPolicy
from threadwise.domain.email.policy import EmailPolicy
from threadwise.domain.inputs.wire import Json

_SHOWN = 20


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--config", type=Path, required=True, metavar="FILE", help="the settings to try"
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


def run(options: Namespace) -> int:
    accounts = load_operator_config(options.config).accounts
    policies = {a.name: a for a in accounts if isinstance(a, ChatPolicy | EmailPolicy)}
    recorded = _recorded(options.source, options.config)
    for name in sorted(recorded.keys() - policies.keys()):
        complain(f"the traffic of account {name} is left out: there are no rules for it to replay")
    report = {
        "accounts": [
            {"name": name, **_described(replay(recorded.get(name, []), policy))}
            for name, policy in policies.items()
        ]
    }
    show(report, _lines(report), as_json=options.json)
    return 0


def _recorded(source: Path | None, tried: Path) -> dict[str, list[MessageRecord]]:
    def read(tx: Transaction) -> dict[str, list[MessageRecord]]:
        names = [name for (name,) in tx.rows("SELECT name FROM accounts")]
        return {name: rows.messages(tx, "account = ? ORDER BY seq", name) for name in names}

    try:
        return visit(
            load_operator_config(source or tried).store, lambda database: database.read(read)
        )
    except NoState as none:
        beside = tried.with_name(DEFAULT_CONFIG)
        if source or not beside.exists():
            raise NoState(f"{none}; name the running configuration with --from") from None
        return _recorded(beside, tried)


def _described(difference: Difference) -> Json:
    return {
        "compared": difference.compared,
        "changed": [
            {
                "id": each.record.message_id,
                "sender": each.record.sender_name,
                "was": {"verdict": each.record.verdict, "reason": each.record.reason},
                "would_be": asdict(each.decision),
            }
            for each in difference.verdicts
        ],
        "merges": [{"sessions": each.several, "into": each.one} for each in difference.merges],
        "splits": [{"session": each.one, "into": each.several} for each in difference.splits],
    }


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
