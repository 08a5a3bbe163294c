"""A pydantic-ai agent that asks before it restarts a service. It needs no database of its own.

Install pydantic-ai, set MODEL to one of its model names, and that provider's key. APPROVERS takes
what `allow` takes, with spaces between; without it, the person who asked decides. Then run this
beside a threadwise.toml.
"""

from os import environ as env

from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults
from pydantic_ai.messages import ModelMessagesTypeAdapter as Messages

from threadwise import Gateway, Question, State, Turn

MAX_RUNS = 20  # a state holds 1 MiB

ops = Agent(instructions="You look after our services.", output_type=[str, DeferredToolRequests])


@ops.tool_plain(requires_approval=True)
async def restart(service: str) -> str:
    """Restart a service."""
    print(f"restarting {service}")
    return f"{service} is up again"


async def agent(turn: Turn):
    runs = turn.state or []
    prompt, paused, decisions = turn.message.text, [], None
    if choice := turn.choice:  # a question that has expired counts as "no"
        prompt, paused = None, choice.data["run"]
        approvals = dict.fromkeys(choice.data["calls"], choice.option == "yes")
        decisions = DeferredToolResults(approvals=approvals)

    result = await ops.run(
        prompt,
        model=env["MODEL"],
        message_history=Messages.validate_python([m for run in [*runs, paused] for m in run]),
        deferred_tool_results=decisions,
    )
    run = paused + Messages.dump_python(result.new_messages(), mode="json")

    if isinstance(result.output, DeferredToolRequests):
        # The paused run goes with the question, so the conversation can go on meanwhile.
        calls = result.output.approvals
        shown = " and ".join(f"`{call.tool_name} {call.args_as_json_str()}`" for call in calls)
        yield Question(
            f"May I run {shown}?",
            who=env.get("APPROVERS", "").split(),
            data={"run": run, "calls": [call.tool_call_id for call in calls]},
        )
    else:
        yield State([*runs, run][-MAX_RUNS:])
        yield result.output


if __name__ == "__main__":
    Gateway.from_config("threadwise.toml", agent=agent).run()
