"""The question for the agent, and the one that a user without any starts from."""

import re
import shlex
from functools import partial
from pathlib import Path
from pkgutil import resolve_name

from threadwise.app.config.registry import AGENTS, PythonAgent
from threadwise.app.config.tables import TableReader
from threadwise.domain.inputs.draft import Table
from threadwise.ports.agent import Agent
from threadwise.ports.interview import Interview, as_setting

STARTER_FILE = "my_agent.py"
STARTER = '''\
"""The bot's answers. Restart `threadwise run` after a change."""

from threadwise import Turn


async def agent(turn: Turn):
    # turn.history has the conversation so far. Each yield adds Markdown to the answer.
    yield f"You said: {turn.message.text}"
'''
_STARTER_TARGET = "my_agent:agent"
_QUESTION = (
    "The agent: acp, command, a2a, ag-ui, module:function, a URL, "
    "or nothing for a small one to start from"
)
_PROGRAMS = {"acp": "hermes acp", "command": "./answer.sh {session}"}
"""The kinds that are started, each with an example."""
_SERVICES = ("a2a", "ag-ui")
_SHELL_OPERATORS = frozenset({"|", "||", "&", "&&", ";", "<", ">", ">>", "2>&1"})


def ask_agent(interview: Interview, table: Table, folder: Path) -> bool:
    """Returns whether the starter has to be written."""
    answer = interview.ask("--agent", _QUESTION, partial(_judge_agent, folder), "")
    if (kind := answer.lower()) in _PROGRAMS:
        _ask_program(interview, table, kind)
    elif kind in _SERVICES:
        table.set("kind", kind)
        table.set("url", interview.ask("--endpoint", "The agent's URL", _judge_url))
        table.set_secret("token", _ask_token(interview))
    elif "://" in answer:
        _ask_about_url(interview, table, answer)
    else:
        table.set("kind", "python", 'Or "http" with url, or "openai" with base_url and model.')
        table.set("target", answer or _STARTER_TARGET)
        return not answer and not (folder / STARTER_FILE).exists()
    return False


def _ask_program(interview: Interview, table: Table, kind: str) -> None:
    interview.say("Whoever may talk to this agent may be able to run anything as your user.")
    question = f"The command that starts it, such as {_PROGRAMS[kind]}"
    argv = shlex.split(interview.ask("--program", question, _judge_program))
    table.set("kind", kind, "Whoever may talk to this agent may have a shell: keep `allow` short.")
    table.set("argv", argv, 'It inherits few variables. Pass more as env = { KEY = "${KEY}" }.')
    table.suggest("cwd", "workspace", "Where it runs, if not in this file's folder.")


def _ask_about_url(interview: Interview, table: Table, url: str) -> None:
    question = "The model's name if that is an OpenAI-compatible API, else nothing"
    model = interview.ask("--model", question, default="")
    token = _ask_token(interview)
    if model:
        table.set("kind", "openai")
        table.set("base_url", url.rstrip("/").removesuffix("/chat/completions"))
        table.set("model", model)
        table.set_secret("api_key", token)
        table.suggest("system_prompt", "Answer briefly.", "What the model is told first.")
    else:
        table.set("kind", "http")
        table.set("url", url)
        table.set_secret("token", token)


def _ask_token(interview: Interview) -> str:
    judge = as_setting(resolve_name(AGENTS["http"]), "token")
    return interview.secret("AGENT_TOKEN", "Its key, if it needs one", judge, optional=True)


def _judge_agent(folder: Path, answer: str) -> list[str]:
    if answer.lower() in (*_PROGRAMS, *_SERVICES):
        return []
    if "://" in answer:
        return _judge_url(answer)
    reader = TableReader(folder, {})
    reader.read(PythonAgent, {"target": answer}, "agent")
    kinds = ", or be acp, command, a2a, ag-ui or a URL" * (":" not in answer)
    return [problem + kinds for _, problem in reader.faults]


def _judge_url(answer: str) -> list[str]:
    query = "has a query, which may hold a key; add that to the file later, as ${NAME}"
    return [*as_setting(resolve_name(AGENTS["http"]), "url")(answer), *[query] * ("?" in answer)]


def _judge_program(answer: str) -> list[str]:
    try:
        argv = shlex.split(answer)
    except ValueError:
        return ["has a quote that is not closed, or ends in a backslash"]
    if not argv or not argv[0]:
        return ["must start with a program"]
    if re.match(r"\w+=", argv[0]):
        return ["starts with a variable; add that to the file later, under env"]
    if _SHELL_OPERATORS.intersection(argv):
        return ["needs a shell, and none is used; put it in a script, or write sh -c '...'"]
    return []


def drafted_agent(interview: Interview, table: Table) -> Agent:
    settings = interview.read(table, resolve_name(AGENTS[table.values()["kind"]]))
    return settings.target if isinstance(settings, PythonAgent) else settings
