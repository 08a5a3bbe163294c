"""Show what became of a message: the checks that it met, its session, and what was sent where.

  threadwise why https://chat.example.org/team/pl/w8nq4xk1ztyb5c3d7e9fhjmpra
  threadwise why '$Rqnc-F-dvnEYJTyHq_iKxU2bZ1CI92-kuZq3a5lr5Zg'
  threadwise why ann@example.org

Exits 1 if there is no record.
"""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from threadwise.app.cli.options import add_config, add_json, positive, something
from threadwise.app.cli.terminal import (
    complain,
    indented,
    job_lines,
    pause_line,
    question_line,
    show,
)
from threadwise.app.config.file import OperatorConfig, load_operator_config
from threadwise.app.operations.platforms import unrecorded
from threadwise.app.operations.reports import why
from threadwise.domain.audit.records import AccountStatus
from threadwise.domain.inputs.text import one_line
from threadwise.domain.inputs.wire import Json


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "reference",
        type=something,
        metavar="WHAT",
        help="a message's id or permalink, a sender, channel or session, or the id of a turn or send",
    )
    parser.add_argument(
        "--last",
        type=positive,
        default=5,
        metavar="N",
        help="how many of a sender's, channel's or session's messages; default: %(default)s",
    )
    add_config(parser)
    add_json(parser)


async def run(options: Namespace) -> int:
    config = load_operator_config(options.config)
    async with config.store.open_records() as records:
        report = await why(records, options.reference, options.last)
        accounts = await records.accounts([account.name for account in config.accounts])
    is_found = any(report.values())
    show(report, _lines(report, config), as_json=options.json)
    if not is_found:
        complain(*_no_record(options.reference, accounts, config))
    return 0 if is_found else 1


def _lines(report: Json, config: OperatorConfig) -> Iterator[str]:
    for number, message in enumerate(report["messages"]):
        yield from [""] if number else []
        yield f"{message['id']}  on {message['account']}, {message['received_at']}"
        yield from indented(_message_lines(message, config))
    for send in report["sends"]:
        yield from job_lines(send)


def _message_lines(message: Json, config: OperatorConfig) -> Iterator[str]:
    if message["sender"]:
        yield f"from {message['sender_name']} in {message['channel']}"
    if message["text"]:
        yield f'"{one_line(message["text"], 70)}"'
    for check in message["checks"]:
        setting = f"  [{check['setting']}]" if check["setting"] else ""
        yield f"  {'yes' if check['answer'] else 'no ':3}  {check['question']}{setting}"
    yield f"verdict: {message['verdict']} ({message['reason']})"
    if message["setting"]:
        yield f"decided by: {message['setting']}{_value_now(message, config)}"
    if message["reason"] == "not_authenticated":
        yield f"its headers said: {' | '.join(message['authentication']) or 'nothing'}"
    if message["session"]:
        yield f"session: {message['session']}"
    if message["paused"]:
        yield f"it is {pause_line(message['paused'])}"
    yield from _outcome_lines(message)


def _outcome_lines(message: Json) -> Iterator[str]:
    if question := message["question"]:
        what, turn = (
            ("review", question["draft_id"])
            if "draft_id" in question
            else ("question", question["id"])
        )
        yield f"the {what} of turn {turn} {question_line(question)}"
    if message["gathered_into"]:
        yield f"gathered: it shares the turn of the later message {message['gathered_into']}"
    for job in message["jobs"]:
        yield from job_lines(job)
    for timer in message["timers"]:
        due = "once it is resumed" if "waits_for_resume" in timer else f"at {timer['due_at']}"
        yield f'timer due {due}: "{one_line(timer["note"], 70)}"'


def _value_now(message: Json, config: OperatorConfig) -> str:
    for account in config.accounts:
        value = getattr(account, message["setting"], None)
        if account.name == message["account"] and isinstance(value, bool | int | tuple):
            return f", now {one_line(json.dumps(value, ensure_ascii=False))}"
    return ""


def _no_record(
    reference: str, accounts: list[AccountStatus], config: OperatorConfig
) -> Iterator[str]:
    yield f"there is no record of {reference}"
    for account in accounts:
        if account.health not in ("listening", "cannot_send"):
            yield f"  account {account.name} is {account.health}; see `threadwise status`"
    yield "  Every message that the bot reads is recorded, answered or not. One of these may hold:"
    yield "  - the id or name is mistyped, or is from a server that no account here is on"
    yield "  - it is where the bot is not, or came before the bot joined or first started"
    yield f"  - it is more than {config.limits.record_retention_days:g} days old, or `forget` erased it"
    for platform, causes in unrecorded(config.accounts).items():
        yield from (f"  - on {platform}, {cause}" for cause in causes)
