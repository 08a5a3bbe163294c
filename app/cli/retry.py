"""Try failed turns and sends again. With no argument, list them.

If the agent failed, it is asked again. If only the delivery did, the stored answer goes on from
where it stopped. Exits 1 if an id names nothing that can be retried.
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from threadwise.adapters.store.database import Database, Transaction
from threadwise.adapters.store.records import retrying
from threadwise.app.cli.options import add_config, add_json, something
from threadwise.app.cli.terminal import complain, counted, show, trouble_lines
from threadwise.app.config.file import load_operator_config
from threadwise.app.operations import reports
from threadwise.app.operations.visiting import visit
from threadwise.domain.inputs.wire import Json

_NONE_FAILED = "Nothing has failed."


def add_arguments(parser: ArgumentParser) -> None:
    which = parser.add_mutually_exclusive_group()
    which.add_argument(
        "ids",
        nargs="*",
        default=[],
        type=something,
        metavar="ID",
        help="of a turn or a send, or a message's id or permalink",
    )
    which.add_argument("--all", action="store_true", help="everything that has failed")
    add_config(parser)
    add_json(parser)


def run(options: Namespace) -> int:
    store = load_operator_config(options.config).store
    if not (options.ids or options.all):
        failed = visit(store, lambda database: database.read(retrying.failed))
        listing = {"failed": list(map(reports.job, failed))}
        show(listing, _listing_lines(listing["failed"]), as_json=options.json)
        return 0

    async def retry(database: Database) -> tuple[Json, bool]:
        chosen, unknown = await database.read(lambda tx: _choose(tx, options.ids))
        # One at a time, so that a running gateway is never held up for long.
        retried = [id_ for id_ in chosen if await retrying.retry(database, id_)]
        return {"retried": retried, "unknown": unknown}, await database.has_gateway()

    report, has_gateway = visit(store, retry)
    summary = [_NONE_FAILED] if options.all else []
    if report["retried"]:
        count = counted(len(report["retried"]), "turn or send", "turns or sends")
        summary = [f"Queued {count}{'' if has_gateway else ', for when the gateway next starts'}."]
    show(report, summary, as_json=options.json)
    for reference in report["unknown"]:
        complain(f"{reference} names no failed turn or send")
    return 1 if report["unknown"] else 0


def _choose(tx: Transaction, references: list[str]) -> tuple[list[str], list[str]]:
    if not references:
        return [job.id for job in retrying.failed(tx)], []
    named = {reference: retrying.named_by(tx, reference) for reference in references}
    unknown = [reference for reference, ids in named.items() if not ids]
    return [id_ for ids in named.values() for id_ in ids], unknown


def _listing_lines(failed: list[Json]) -> Iterator[str]:
    for job in failed:
        yield from trouble_lines(job)
    yield "Give their ids, or --all, to try them again." if failed else _NONE_FAILED
