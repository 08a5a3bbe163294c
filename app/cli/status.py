"""Show each account's health, and what waits or has failed.

Exits 0 if every account is listening, and 1 otherwise.
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from threadwise.app.cli.options import add_config, add_json
from threadwise.app.cli.terminal import counted, indented, pause_line, show, trouble_lines
from threadwise.app.config.file import load_operator_config
from threadwise.app.operations.reports import duration, status
from threadwise.app.operations.stranded import left_behind
from threadwise.domain.inputs.text import one_line
from threadwise.domain.inputs.wire import Json
from threadwise.ports.store import NoState


def add_arguments(parser: ArgumentParser) -> None:
    add_config(parser)
    add_json(parser)


async def run(options: Namespace) -> int:
    config = load_operator_config(options.config)
    renamed = [f"{each.detail}; {each.fix}" for each in await left_behind(config, options.config)]
    try:
        async with config.store.open_records() as records:
            report = await status(records, [account.name for account in config.accounts])
    except NoState as error:
        raise NoState(". But ".join([str(error), *renamed])) from None
    report["warnings"] = renamed
    show(report, _lines(report), as_json=options.json)
    return 0 if report["ok"] else 1


def _lines(report: Json) -> Iterator[str]:
    for account in report["accounts"]:
        yield f"{account['name']}: {account['health'].replace('_', ' ')}"
        yield from indented(_account_lines(account))
    for warning in report["warnings"]:
        yield from ["", f"Warning: {warning}"]
    yield from _waiting_for_people(report)
    for title, jobs in (
        ("Waiting for another try:", report["delayed"]),
        ("Failed or bounced, latest first (see `threadwise retry`):", report["failed"]),
    ):
        yield from ["", title] if jobs else []
        for job in jobs:
            yield from indented(trouble_lines(job))
    if report["unauthenticated"]:
        yield ""
        yield "Allowed senders whose mail fails authentication (forged, or see trusted_authserv_ids):"
    for sender in report["unauthenticated"]:
        mails = counted(sender["count"], "mail")
        yield f"  {sender['sender']}  {mails} to {sender['account']}, latest {sender['latest_at']}"
        results = sender["results"] or ["no Authentication-Results header"]
        yield from (f"    {result}" for result in results)


def _waiting_for_people(report: Json) -> Iterator[str]:
    yield from ["", "Drafts that wait for review, oldest first:"] if report["drafts"] else []
    for draft in report["drafts"]:
        yield f"  {draft['id']}  on {draft['account']}, for {duration(draft['waited_seconds'])}"
        for name, value in draft["headers"].items():
            yield from [f"    {name}: {one_line(value, 200)}"] if value else []
    yield from ["", "Paused, oldest first (see `threadwise resume`):"] if report["paused"] else []
    for pause in report["paused"]:
        yield f"  {pause['session']}"
        yield f"    {pause_line(pause)}"


def _account_lines(account: Json) -> Iterator[str]:
    if account["problem"]:
        yield f"problem: {account['problem']}"
    if account["agent_problem"]:
        yield f"{counted(account['delayed_turns'], 'turn')} delayed: {account['agent_problem']}"
    yield (
        f"last contact {account['last_contact_at'] or 'never'}, "
        f"last message {account['last_message_at'] or 'never'}"
    )
    yield (
        f"lag {account['lag_seconds']:g} s; waiting: {counted(account['waiting_turns'], 'turn')}, "
        f"{counted(account['waiting_deliveries'], 'delivery', 'deliveries')}; "
        f"{account['failed']:,} failed, {account['bounced']:,} bounced"
    )
    nouns = {
        "timers": "timer",
        "open_questions": "open question",
        "scheduled_sends": "scheduled send",
        "waiting_drafts": "draft",
        "paused_sessions": "paused session",
    }
    if later := [counted(account[name], noun) for name, noun in nouns.items() if account[name]]:
        yield f"for later: {', '.join(later)}"
