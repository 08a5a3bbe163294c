"""Silence the bot in a session, as `!pause` does. A running turn stops; timers and drafts wait.

What people say meanwhile is kept for the agent. Exits 1 if there is no such session.
"""

from argparse import ArgumentParser, Namespace

from threadwise.app.cli.options import add_config, add_json, something
from threadwise.app.cli.terminal import complain, pause_line, show
from threadwise.app.config.file import load_operator_config
from threadwise.app.operations import reports
from threadwise.domain.audit.records import PauseChange


def add_arguments(parser: ArgumentParser) -> None:
    add_session(parser)
    parser.add_argument("--note", type=something, metavar="TEXT", help="for `status` to show")


def add_session(parser: ArgumentParser) -> None:
    parser.add_argument("session", type=something, metavar="SESSION", help="as `why` shows it")
    add_config(parser)
    add_json(parser)


async def run(options: Namespace) -> int:
    async with load_operator_config(options.config).store.open_records() as records:
        return tell(await records.pause(options.session, options.note or ""), options)


def tell(change: PauseChange | None, options: Namespace) -> int:
    if change is None:
        hint = "  `threadwise why` shows the session of a message or a sender."
        complain(f"there is no session {options.session}", hint)
        return 1
    paused = reports.paused(change.paused) if change.paused else None
    if change.has_changed:
        summary = "Paused." if paused else "Resumed."
    else:
        summary = f"It was already {pause_line(paused)}" if paused else "It was not paused."
    where = {"account": change.account, "session": options.session}
    show(where | {"changed": change.has_changed, "paused": paused}, [summary], as_json=options.json)
    return 0
