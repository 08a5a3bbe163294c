"""A run's interrupts as questions, one value at a time, and the answers as its `resume`.

https://docs.ag-ui.com/concepts/interrupts
"""

import json
from contextlib import suppress
from datetime import UTC, datetime
from math import inf
from typing import Any

from ag_ui.core import AssistantMessage, FunctionCall, Interrupt, ResumeEntry
from attrs import evolve, frozen
from jsonschema import Draft202012Validator, SchemaError
from jsonschema.validators import validator_for
from pydantic import BaseModel
from referencing import Registry
from referencing.exceptions import Unresolvable

from threadwise.adapters.agents.ag_ui import langgraph
from threadwise.adapters.agents.ag_ui.threads import Thread, as_json
from threadwise.adapters.agents.wording import approval
from threadwise.domain.conversation import wishes
from threadwise.domain.conversation.answer import BadOutput
from threadwise.domain.conversation.wishes import Question
from threadwise.domain.inputs.text import one_line, shorten
from threadwise.domain.inputs.wire import Json, dict_at, list_at, text_at

_APPROVAL = {"properties": {"approved": {"type": "boolean"}}, "required": ["approved"]}


class Pause(BaseModel):
    """The data of a question. Answers are kept nowhere else, so no later turn can send them."""

    thread: Thread
    interrupts: list[Interrupt]
    answers: list[Any] = []
    """One for each of `_fields`, so far."""

    def deadline(self) -> float:
        """The earliest, since one run must answer them all."""
        return min(map(_expiry, self.interrupts))

    def question(self, now: float, problem: str = "") -> Question | None:
        """The next one, if any is left."""
        if not (left := self._fields()[len(self.answers) :]):
            return None
        text = "\n\n".join(filter(None, [problem, left[0].wording()]))
        question = Question(
            shorten(text, wishes.MAX_TEXT_CHARACTERS), tuple(left[0].options()), data=as_json(self)
        )
        if (seconds := self.deadline() - now) == inf:
            return question
        return evolve(question, expires_seconds=min(max(seconds, 0), wishes.MAX_SECONDS))

    def answered(self, text: str) -> "Pause":
        """Raises Unfit."""
        value = self._fields()[len(self.answers)].read(text)
        return self.model_copy(update={"answers": [*self.answers, value]})

    def resume(self) -> list[ResumeEntry]:
        answered = list(zip(self._fields(), self.answers, strict=True))
        return [
            ResumeEntry(interrupt_id=each.id, status="resolved", payload=_payload(each, answered))
            for each in self.interrupts
        ]

    def _fields(self) -> list["_Field"]:
        return [field for each in self.interrupts for field in _fields_of(each, self._call(each))]

    def _call(self, interrupt: Interrupt) -> FunctionCall | None:
        calls = {
            call.id: call.function
            for message in self.thread.messages
            if isinstance(message, AssistantMessage)
            for call in message.tool_calls or ()
        }
        return calls.get(interrupt.tool_call_id or "")


class Unfit(Exception):
    """The answer is not what the interrupt's schema asks for. The message is for the person."""


@frozen
class _Field:
    """A property of an interrupt's payload, or with no `name` all of it."""

    interrupt: Interrupt
    name: str | None
    schema: Json
    call: FunctionCall | None

    def options(self) -> dict[str, Any]:
        if self.schema.get("type") == "boolean":
            return {"yes": True, "no": False}
        values = list_at(self.schema, "enum")
        options = {each if isinstance(each, str) else json.dumps(each): each for each in values}
        can_be_listed = len({label.casefold() for label in options}) == len(values) and all(
            label and label == one_line(label, wishes.MAX_OPTION_CHARACTERS) for label in options
        )
        return options if can_be_listed and len(values) <= wishes.MAX_OPTIONS else {}

    def wording(self) -> str:
        message = (self.interrupt.message or "").strip()
        if self.call and self.interrupt.reason != "input_required":
            message = _approval_of(self.call, message)
        elif not message and (value := langgraph.shown_value(self.interrupt)):
            message = value
        elif self.name == "approved":
            message = approval(message)
        label = "" if self.name == "approved" else text_at(self.schema, "title") or self.name
        hint = ": ".join(filter(None, [label, text_at(self.schema, "description")]))
        if self.schema.get("type") in ("object", "array"):
            hint += f"\nAnswer in JSON that fits `{json.dumps(self.schema, ensure_ascii=False)}`."
        return f"{message or 'The agent needs an answer to go on.'}\n\n{hint.strip()}".strip()

    def read(self, text: str) -> Any:
        if options := self.options():
            return options[text]
        candidates: list[Any] = [text]
        with suppress(ValueError, RecursionError):
            value = json.loads(text)
            json.dumps(value, allow_nan=False)
            candidates.append(value)
        root = _schema(self.interrupt)
        # With a registry of its own, it fetches no $ref from the network.
        validator = validator_for(root, Draft202012Validator)(root, registry=Registry())
        for candidate in candidates:
            try:
                errors = list(validator.evolve(schema=self.schema).iter_errors(candidate))
            except Unresolvable:
                return candidate  # the agent is the judge, then
            if not errors:
                return candidate
        raise Unfit(f"That does not fit: {one_line(errors[0].message, 300)}.")


def _approval_of(call: FunctionCall, message: str) -> str:
    name, arguments = call.name, call.arguments.strip()
    # pydantic-ai's message only repeats the call.
    says_more = message and not message.startswith(f"Approve {name}(")
    return approval(
        f"{name}: {message}" if says_more else name, "" if arguments == "{}" else arguments
    )


def _fields_of(interrupt: Interrupt, call: FunctionCall | None) -> list[_Field]:
    if calls := langgraph.reviewed_calls(interrupt):
        return [_Field(interrupt, None, {"type": "boolean"}, each) for each in calls]
    schema = _schema(interrupt)
    properties = dict_at(schema, "properties")
    names = list_at(schema, "required") or (
        ["approved"] if "approved" in properties else properties
    )
    if not names:
        return [_Field(interrupt, None, schema, call)]
    return [_Field(interrupt, name, dict_at(properties, name), call) for name in names]


def _payload(interrupt: Interrupt, answered: list[tuple[_Field, Any]]) -> Any:
    own = [(field.name, value) for field, value in answered if field.interrupt is interrupt]
    if langgraph.reviewed_calls(interrupt):
        return langgraph.review([value for _, value in own])
    by_name = dict(own)
    return by_name.get(None, by_name)


def _schema(interrupt: Interrupt) -> Json:
    if schema := interrupt.response_schema:
        try:
            validator_for(schema, Draft202012Validator).check_schema(schema)
        except SchemaError as error:
            problem = one_line(error.message, 200)
            raise BadOutput(f"an interrupt's responseSchema is not valid: {problem}") from None
        return schema
    if interrupt.reason == "confirmation":
        return {"type": "boolean"}
    is_approval = interrupt.reason == "tool_call" or (
        interrupt.tool_call_id and interrupt.reason != "input_required"
    )
    return _APPROVAL if is_approval else {"type": "string"}


def _expiry(interrupt: Interrupt) -> float:
    if not interrupt.expires_at:
        return inf
    try:
        time = datetime.fromisoformat(interrupt.expires_at)
    except ValueError:
        found = one_line(interrupt.expires_at, 40)
        raise BadOutput(f"an interrupt's expiresAt is not an ISO 8601 time: {found!r}") from None
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
