"""Ask a few questions, try the login, and write a configuration with no secrets in it.

What a flag answers is not asked, and without a terminal nothing is. Secrets are typed unseen, or
read from the variables named below. The key of an agent's URL is read from AGENT_TOKEN.

Exit codes: 0 written, 1 the try failed and nothing was written, 2 an answer is wrong or missing.
"""

import inspect
import os
import shlex
import sys
from argparse import ArgumentError, ArgumentParser, Namespace
from pathlib import Path
from typing import Any, cast

from threadwise.app.cli.check import print_table
from threadwise.app.cli.interview import TerminalInterview
from threadwise.app.cli.options import add_config
from threadwise.app.cli.terminal import complain
from threadwise.app.config.environment import DEFAULT_CONFIG
from threadwise.app.config.registry import platforms
from threadwise.app.operations.check import check_all, count, run_blocking
from threadwise.app.operations.init import STARTER, STARTER_FILE, ask_agent, drafted_agent
from threadwise.domain.inputs.draft import Table, document
from threadwise.domain.inputs.settings import ConfigError
from threadwise.domain.routing.effects import DEFAULT_AGENT
from threadwise.ports.interview import one_of

_FLAGS = {
    "--allow WHO...": "who may use the bot, separated by commas",
    "--agent TARGET": "acp, command, a2a, ag-ui, module:function or a URL; else my_agent.py is written",
    "--program COMMAND": "what to start for acp or command, quoted as in a shell",
    "--endpoint URL": "where an a2a or ag-ui agent is",
    "--model NAME": "makes the agent's URL an OpenAI-compatible API's",
    "--ca-file FILE": "a private certificate authority, in PEM",
}


def add_arguments(parser: ArgumentParser) -> None:
    asking = {name: (inspect.getdoc(p.ask), p.flags) for name, p in platforms().items() if p.ask}
    parser.usage = "%(prog)s [PLATFORM] [flags]"
    parser.add_argument("platform", nargs="?", metavar="PLATFORM", help=", ".join(asking))
    add_config(parser)
    parser.add_argument("--force", action="store_true", help="replace the file if it exists")
    parser.add_argument("--no-connect", action="store_true", help="try nothing; needs no secret")
    for title, (description, flags) in {"every platform": (None, _FLAGS), **asking}.items():
        group = parser.add_argument_group(title, description)
        for usage, about in flags.items():
            flag, _, metavar = usage.removesuffix("...").partition(" ")
            try:
                group.add_argument(
                    flag,
                    dest=flag,
                    metavar=metavar,
                    help=about.replace("%", "%%"),
                    action="append" if usage.endswith("...") else "store",
                )
            except ArgumentError:  # platforms may share a flag
                group.description = f"{group.description or ''}\n{usage}: {about}".lstrip()


def run(options: Namespace) -> int:
    given = {
        flag: value if isinstance(value, str) else ",".join(value)
        for flag, value in vars(options).items()
        if flag.startswith("--") and value is not None
    }
    interview = TerminalInterview(
        options.config.absolute().parent,
        given | ({"PLATFORM": options.platform} if options.platform else {}),
        os.environ,
        has_terminal=sys.stdin is not None and sys.stdin.isatty(),
        connects=not options.no_connect,
    )
    try:
        return _set_up(interview, options.config, force=options.force)
    except EOFError:
        print(file=sys.stderr)
        return _fail(1, "nothing was written")
    except ConfigError as error:
        return _fail(2, "nothing was written", *(f"  {flag}: {why}" for flag, why in error.faults))


def _set_up(interview: TerminalInterview, path: Path, *, force: bool) -> int:
    if not interview.folder.is_dir() or path.is_dir():
        return _fail(2, f"{path} is not a file's name in a folder that exists")
    if path.exists() and not force:
        if not interview.has_terminal or interview.choose(f"Replace {path}?", "no", "yes") == "no":
            return _fail(2, f"{path} exists; --config names another file, and --force replaces it")
        force = True
    asking = {name.lower(): (name, p.ask) for name, p in platforms().items() if p.ask}
    question = f"Platform ({', '.join(asking)})"
    name, ask = asking[interview.ask("PLATFORM", question, one_of(*asking)).lower()]
    while True:
        account, agent = Table(name), Table("agent")
        ask(interview, account)
        needs_starter = ask_agent(interview, agent, interview.folder)
        if unused := interview.unused_flags():
            raise ConfigError((flag, "does not go with the other answers") for flag in unused)
        if not interview.connects or _works(interview, account, None if needs_starter else agent):
            break
        if not interview.has_terminal:
            return _fail(1, "nothing was written; --no-connect writes the file without a try")
        choice = interview.choose("Answer again, or write it as it is?", "again", "write", "quit")
        if choice == "quit":
            return _fail(1, "nothing was written")
        if choice == "write":
            break
        interview.repeat()
    text = document(account, agent)
    try:
        if needs_starter:
            _write(interview, path.with_name(STARTER_FILE), STARTER, "x")
        _write(interview, path, text, "w" if force else "x")
    except OSError as error:
        return _fail(1, f"cannot write {error.filename or path}: {error.strerror}")
    _say_what_is_next(interview, path, text, account.next_step)
    return 0


def _works(interview: TerminalInterview, table: Table, agent: Table | None) -> bool:
    account = interview.read(table, cast(Any, platforms()[table.name].account))
    agents = {DEFAULT_AGENT: drafted_agent(interview, agent)} if agent else {}
    parts = run_blocking(check_all([account], agents, None))
    interview.say()
    print_table(parts)
    interview.say()
    return not count(parts, "fault")


def _write(interview: TerminalInterview, path: Path, text: str, mode: str) -> None:
    with path.open(mode, encoding="utf-8") as file:
        file.write(text)
    interview.say(f"Wrote {path}")


def _say_what_is_next(interview: TerminalInterview, path: Path, text: str, last: str) -> None:
    config = "" if path == Path(DEFAULT_CONFIG) else f" --config {shlex.quote(str(path))}"
    commands = [f"  export {name}='...'" for name in interview.secrets if f'"${{{name}}}"' in text]
    with_secrets = "No secret was saved. Set what the file names, and start the bot:"
    heading = with_secrets if commands else "Start the bot:"
    commands += [f"  threadwise check{config}", f"  threadwise run{config}"]
    for line in ["", heading, "", *commands, "", last]:
        interview.say(line)


def _fail(code: int, *lines: str) -> int:
    complain(*lines)
    return code
