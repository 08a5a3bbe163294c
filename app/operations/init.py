"""The question for the agent, and the one that a user without any starts from."""

from pathlib import Path
from typing import cast

from attrs import frozen

from threadwise.adapters.agents.http import HttpAgent
from threadwise.adapters.agents.openai import OpenAIAgent
from threadwise.app.cli.interview import Interview, anything, as_setting
from threadwise.app.config.file import PythonAgent
from threadwise.app.config.tables import TableReader
from threadwise.domain.inputs.draft import Table
from threadwise.ports.agent import Agent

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


@frozen
class AgentDraft:
    table: Table
    agent: Agent | None
    """None if there is nothing to try yet."""
    needs_starter: bool = False


def ask_agent(interview: Interview, folder: Path) -> AgentDraft:
    def judge(answer: str) -> list[str]:
        if "://" in answer:
            query = "has a query, which may hold a key; add that to the file later, as ${NAME}"
            return [*as_setting(HttpAgent, "url")(answer), *[query] * ("?" in answer)]
        reader = TableReader(folder, {})
        reader.read(PythonAgent, {"target": answer}, "agent")
        return [problem for _, problem in reader.faults]

    answer, table = interview.ask("--agent", _QUESTION, judge, ""), Table("agent")
    if "://" in answer:
        return _ask_service(interview, answer, table)
    table.set("kind", "python", 'Or "http" with url, or "openai" with base_url and model.')
    table.set("target", answer or _STARTER_TARGET)
    if not answer and not (folder / STARTER_FILE).exists():
        return AgentDraft(table, None, needs_starter=True)
    return AgentDraft(table, table.read(PythonAgent, folder, {}).target)


def _ask_service(interview: Interview, url: str, table: Table) -> AgentDraft:
    question = "The model's name if that is an OpenAI-compatible API, else nothing"
    model = interview.ask("--model", question, anything, "")
    judge = as_setting(HttpAgent, "token")
    token = interview.secret("AGENT_TOKEN", "Its key, if it needs one", judge, optional=True)
    table.set("kind", "openai" if model else "http")
    if model:
        table.set("base_url", url.rstrip("/").removesuffix("/chat/completions"))
        table.set("model", model)
    else:
        table.set("url", url)
    table.set_secret("api_key" if model else "token", token)
    if model:
        table.suggest("system_prompt", "Answer briefly.", "What the model is told first.")
    if not interview.connects:
        return AgentDraft(table, None)
    agent = table.read(OpenAIAgent if model else HttpAgent, Path(), interview.secrets)
    return AgentDraft(table, cast(Agent, agent))
