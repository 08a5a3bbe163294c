"""The question for the agent, and the one that a user without any starts from."""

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
_QUESTION = "The agent: module:function, a URL, or nothing for a small one to start from"


def ask_agent(interview: Interview, table: Table, folder: Path) -> bool:
    """Returns whether the starter has to be written."""
    service = resolve_name(AGENTS["http"])

    def judge(answer: str) -> list[str]:
        if "://" in answer:
            query = "has a query, which may hold a key; add that to the file later, as ${NAME}"
            return [*as_setting(service, "url")(answer), *[query] * ("?" in answer)]
        reader = TableReader(folder, {})
        reader.read(PythonAgent, {"target": answer}, "agent")
        return [problem for _, problem in reader.faults]

    answer = interview.ask("--agent", _QUESTION, judge, "")
    if "://" not in answer:
        table.set("kind", "python", 'Or "http" with url, or "openai" with base_url and model.')
        table.set("target", answer or _STARTER_TARGET)
        return not answer and not (folder / STARTER_FILE).exists()
    question = "The model's name if that is an OpenAI-compatible API, else nothing"
    model = interview.ask("--model", question, default="")
    question = "Its key, if it needs one"
    token = interview.secret("AGENT_TOKEN", question, as_setting(service, "token"), optional=True)
    if model:
        table.set("kind", "openai")
        table.set("base_url", answer.rstrip("/").removesuffix("/chat/completions"))
        table.set("model", model)
        table.set_secret("api_key", token)
        table.suggest("system_prompt", "Answer briefly.", "What the model is told first.")
    else:
        table.set("kind", "http")
        table.set("url", answer)
        table.set_secret("token", token)
    return False


def drafted_agent(interview: Interview, table: Table) -> Agent:
    settings = interview.read(table, resolve_name(AGENTS[table.values()["kind"]]))
    return settings.target if isinstance(settings, PythonAgent) else settings
