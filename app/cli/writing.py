"""`threadwise init`: ask, try, write, and say what comes next."""

import shlex
import sys
from pathlib import Path
from pkgutil import resolve_name

from threadwise.adapters.email.questions import ask_email
from threadwise.adapters.matrix.questions import ask_matrix, ask_mattermost
from threadwise.app.cli.findings import print_table
from threadwise.app.cli.interview import Interview, one_of, say
from threadwise.app.config.file import PLATFORMS
from threadwise.app.logs import printable
from threadwise.app.operations.check import check_all, count, wait_for
from threadwise.app.operations.init import STARTER, STARTER_FILE, AgentDraft, ask_agent
from threadwise.domain.inputs.draft import Table, document
from threadwise.domain.inputs.settings import ConfigError

_QUESTIONS = {"matrix": ask_matrix, "mattermost": ask_mattermost, "email": ask_email}


def set_up(interview: Interview, path: Path, *, force: bool) -> int:
    folder = path.absolute().parent
    if not folder.is_dir() or path.is_dir():
        return _fail(f"{path} is not a file's name in a folder that exists", 2)
    if path.exists() and not force:
        force = (
            interview.has_terminal and interview.choose(f"Replace {path}?", "no", "yes") == "yes"
        )
        if not force:
            return _fail(f"{path} exists; --config names another file, and --force replaces it", 2)
    question = f"Platform ({', '.join(_QUESTIONS)})"
    platform = interview.ask("PLATFORM", question, one_of(*_QUESTIONS)).lower()
    choice = "again"
    while choice == "again":
        account = _QUESTIONS[platform](interview)
        agent = ask_agent(interview, folder)
        if unused := interview.unused_flags():
            raise ConfigError((flag, "does not go with the other answers") for flag in unused)
        if not interview.connects or _works(interview, account, agent, folder):
            break
        if not interview.has_terminal:
            return _fail("nothing was written; --no-connect writes the file without a try", 1)
        choice = interview.choose("Answer again, or write it as it is?", "again", "write", "quit")
        if choice == "again":
            interview.repeat()
    if choice == "quit":
        return _fail("nothing was written", 1)
    text = document(account, agent.table)
    try:
        if agent.needs_starter:
            _write(path.with_name(STARTER_FILE), STARTER, "x")
        _write(path, text, "w" if force else "x")
    except OSError as error:
        return _fail(f"cannot write {error.filename or path}: {error.strerror}", 1)
    _say_what_is_next(path, [name for name in interview.secrets if f'"${{{name}}}"' in text])
    say(account.next_step)
    return 0


def _works(interview: Interview, table: Table, agent: AgentDraft, folder: Path) -> bool:
    account = table.read(resolve_name(PLATFORMS[table.name]), folder, interview.secrets)
    parts = wait_for(check_all([account], agent.agent, None))
    say()
    print_table(parts)
    say()
    return not count(parts, "fault")


def _write(path: Path, text: str, mode: str) -> None:
    with path.open(mode, encoding="utf-8") as file:
        file.write(text)
    say(f"Wrote {path}")


def _say_what_is_next(path: Path, variables: list[str]) -> None:
    config = "" if path == Path("threadwise.toml") else f" --config {shlex.quote(str(path))}"
    say()
    say("No secret was saved. Set what the file names, and start the bot:")
    say()
    for name in variables:
        say(f"  export {name}='...'")
    say(f"  threadwise check{config}")
    say(f"  threadwise run{config}")
    say()


def _fail(problem: str, code: int) -> int:
    print(printable(f"threadwise: {problem}"), file=sys.stderr)
    return code
