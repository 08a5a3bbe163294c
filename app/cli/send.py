"""Queue a message that answers nothing. The running gateway delivers it, now or at its next start.

  threadwise send --to '!room:example.org' 'The build is green.'
  df -h | threadwise send --to ops@example.org --subject 'Disk space' --key "df-$(date +%F)"
  threadwise send --thread w8nq4xk1ztyb5c3d7e9fhjmpra --file report.pdf --wait 60
  threadwise send --to home --at 2026-03-02T09:00+01:00 'The review is today.'

Prints the send's id, for `threadwise why`. Exits 1 if the target is unknown.
"""

import asyncio
import mimetypes
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from datetime import datetime
from pathlib import Path

from threadwise.app.cli.options import add_config, add_json, positive, something
from threadwise.app.cli.terminal import complain, show, warn
from threadwise.app.config.file import load_operator_config
from threadwise.app.config.registry import SystemClock
from threadwise.app.operations import reports
from threadwise.app.operations.send import outcome, queue
from threadwise.app.runtime import sending
from threadwise.domain.audit.records import JobRecord
from threadwise.domain.conversation.answer import MAX_CHARACTERS, MAX_FILE_BYTES, BadOutput
from threadwise.domain.conversation.turn import File
from threadwise.domain.routing.targets import Target, UnknownTarget

_NEARLY_NOW_SECONDS = 5
_TARGETS = {
    "--to": ("WHERE", 'a room or channel id, a mail address, or "home"'),
    "--thread": ("ID", "a permalink or id of any message in it; a Matrix id needs --to"),
    "--reply-to": ("ID", "the message to answer, named likewise"),
    "--session": ("KEY", "a whole target by itself"),
    "--subject": ("TEXT", "for a mail to an address"),
    "--account": ("NAME", "needed when there are several, except with --session"),
    "--key": ("KEY", "sending again with the same key does nothing"),
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "text", nargs="?", metavar="TEXT", help='Markdown; "-", or no text and no file, reads input'
    )
    parser.add_argument(
        "--file", type=_file, action="append", default=[], metavar="PATH", help="may be repeated"
    )
    for flag, (metavar, about) in _TARGETS.items():
        parser.add_argument(flag, type=something, metavar=metavar, help=about)
    parser.add_argument(
        "--at",
        type=_time,
        metavar="TIME",
        help="when to send it, in ISO 8601; without a zone, this machine's local time. "
        "A time that has passed sends at once",
    )
    parser.add_argument(
        "--wait", type=positive, metavar="SECONDS", help="exit 1 unless it is delivered by then"
    )
    add_config(parser)
    add_json(parser)


def run(options: Namespace) -> int:
    try:
        job, has_gateway = _send(options)
    except (BadOutput, UnknownTarget) as error:
        complain(str(error))
        return 2 if isinstance(error, BadOutput) else 1
    show(reports.job(job), [job.id], as_json=options.json)
    if options.at and options.at.timestamp() < job.created_at - _NEARLY_NOW_SECONDS:
        warn(f"{options.at.isoformat()} has passed, so this is not held back")
    say = complain if options.wait else warn
    if job.error:
        complain(f"the send has failed: {job.error}")
    elif options.at and job.state == "ready" and not job.fault and job.due_at > SystemClock().now():
        condition = "" if has_gateway else ", if a gateway runs by then; none does now"
        say(f"this goes out at {reports.time(job.due_at)}{condition}")
    elif job.is_open and not has_gateway:
        say("no gateway is running, so this goes out when one starts")
    elif job.is_open and options.wait:
        complain(f"not delivered yet, and still queued{f': {job.fault}' if job.fault else ''}")
    return 1 if job.error or (options.wait and job.is_open) else 0


def _send(options: Namespace) -> tuple[JobRecord, bool]:
    config = load_operator_config(options.config)
    names = ("to", "thread", "reply_to", "session", "subject")
    send = sending.checked(
        _text(options),
        options.file,
        Target(**{name: getattr(options, name) for name in names}),
        account=options.account,
        among=[account.name for account in config.accounts],
        key=options.key,
        at=options.at,
    )
    if not sending.offline_rules(config.account(send.account)):
        config = load_operator_config(options.config, connecting_to=send.account)
    account, clock = config.account(send.account), SystemClock()

    async def queue_and_wait() -> tuple[JobRecord, bool]:
        async with config.store.open_records() as records:
            job_id = await queue(
                send, account, records.as_store(config.limits.history_length), clock
            )
            (state,) = await records.accounts([account.name])
            return await outcome(records, job_id, options.wait or 0, clock), state.is_held

    return asyncio.run(queue_and_wait())  # only now: Ctrl-C must interrupt reading the input


def _text(options: Namespace) -> str:
    is_piped = options.text is None and not options.file and not sys.stdin.isatty()
    if options.text == "-" or is_piped:
        return sys.stdin.buffer.read(4 * MAX_CHARACTERS + 4).decode("utf-8-sig", "replace")
    return str(options.text or "")


def _time(text: str) -> datetime:
    try:
        at = sending.read_time(text)
        return at if at.tzinfo else at.astimezone()
    except (BadOutput, ValueError, OverflowError) as error:
        raise ArgumentTypeError(str(error)) from None


def _file(name: str) -> File:
    path = Path(name)
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise ArgumentTypeError(f"cannot read {name!r}: {error.strerror}") from None
    media_type, packing = mimetypes.guess_type(path)
    return File(path.name, data, (not packing and media_type) or "application/octet-stream")
