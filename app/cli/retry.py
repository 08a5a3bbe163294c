"""Try failed turns and sends again. With no argument, list them.

If the agent failed, it is asked again. If only the delivery did, the stored answer goes on from
where it stopped. A turn after a choice may have acted already, so look before you retry it.
Exits 1 if an id names nothing that can be retried, such as a deleted message.
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from threadwise.app.cli.options import add_config, add_json, something
from threadwise.app.cli.terminal import complain, counted, show, trouble_lines
from threadwise.app.config.file import load_operator_config
from threadwise.app.operations import reports
from threadwise.app.operations.repairs import retry, retryable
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


async def run(options: Namespace) -> int:
    async with load_operator_config(options.config).store.open_records() as records:
        if not (options.ids or options.all):
            failed = list(map(reports.job, await retryable(records)))
            show({"failed": failed}, _listing_lines(failed), as_json=options.json)
            return 0
        report, has_gateway = await retry(records, options.ids), await records.has_gateway()
    summary = [_NONE_FAILED] if options.all else []
    if report["retried"]:
        count = counted(len(report["retried"]), "turn or send", "turns or sends")
        summary = [f"Queued {count}{'' if has_gateway else ', for when the gateway next starts'}."]
    show(report, summary, as_json=options.json)
    for reference in report["unknown"]:
        if reference in report.get("deleted", ()):
            complain(f"{reference} is not answered: the message was deleted")
        else:
            complain(f"{reference} names no failed turn or send")
    return 1 if report["unknown"] else 0


def _listing_lines(failed: list[Json]) -> Iterator[str]:
    for job in failed:
        yield from trouble_lines(job)
    yield "Give their ids, or --all, to try them again." if failed else _NONE_FAILED
