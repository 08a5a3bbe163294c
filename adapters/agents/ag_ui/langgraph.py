"""LangGraph's interrupts, which keep their content outside the fields that AG-UI has for it.

By default they are not even the run's outcome, and a thread whose interrupt is missed stays mute.
"""

import json
from contextlib import suppress

from ag_ui.core import CustomEvent, FunctionCall, Interrupt

from threadwise.domain.inputs.text import fenced
from threadwise.domain.inputs.wire import Json, dict_at, list_at, text_at

INTERRUPT_EVENT = "on_interrupt"


def announced(event: CustomEvent, place: int) -> Interrupt:
    """As LangGraph gives it in an outcome, if it is told to. `place` stands in for a missing id."""
    value = event.value
    with suppress(ValueError, TypeError, RecursionError):
        value = json.loads(value)
    schema = dict_at(event.raw_event, "response_schema")
    schema = schema or dict_at(value, "response_schema") or dict_at(value, "responseSchema")
    return Interrupt(
        id=text_at(event.raw_event, "id") or str(place),
        reason=text_at(value, "reason") or "langgraph:interrupt",
        message=text_at(value) or text_at(value, "message"),
        response_schema=schema or None,
        metadata={"langgraph": {"raw": value}},
    )


def shown_value(interrupt: Interrupt) -> str:
    """What the graph passed to `interrupt()`, if this is one of LangGraph's."""
    value = dict_at(interrupt.metadata, "langgraph").get("raw")
    return fenced(json.dumps(value, ensure_ascii=False)) if value else ""


def reviewed_calls(interrupt: Interrupt) -> list[FunctionCall]:
    """Those that LangChain's HumanInTheLoopMiddleware holds back."""
    return [
        FunctionCall(
            name=text_at(action, "name"),
            arguments=json.dumps(dict_at(action, "args"), ensure_ascii=False),
        )
        for action in list_at(interrupt.metadata, "langgraph", "raw", "action_requests")
    ]


def review(approvals: list[bool]) -> Json:
    return {"decisions": [{"type": "approve" if each else "reject"} for each in approvals]}
