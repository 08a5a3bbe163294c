"""Server-sent events as the SDK's types."""

from collections.abc import AsyncGenerator, AsyncIterator

from ag_ui.core import BaseEvent, Event, EventType
from pydantic import TypeAdapter, ValidationError

from threadwise.adapters.agents.ag_ui.langgraph import INTERRUPT_EVENT
from threadwise.adapters.agents.endpoint import MAX_LINE_BYTES, json_object
from threadwise.domain.conversation.answer import BadOutput
from threadwise.domain.inputs.text import one_line
from threadwise.domain.inputs.wire import text_at

_EVENT: TypeAdapter[Event] = TypeAdapter(Event)
# The rest is not even validated, so that nothing which is of no use here can fail a turn.
_READ = {
    kind.value
    for kind in EventType
    if kind.startswith(("TEXT_", "TOOL_", "STATE_", "MESSAGES_", "REASONING_", "RUN_"))
} - {"RUN_STARTED"}


async def read_events(lines: AsyncIterator[bytes]) -> AsyncGenerator[tuple[BaseEvent | None, int]]:
    """For each line, the event that it completes, if any, and its size."""
    data = bytearray()
    async for line in lines:
        name, _, value = line.partition(b":")
        if name == b"data":
            data += value
            if len(data) > MAX_LINE_BYTES:
                raise BadOutput(f"an event is longer than {MAX_LINE_BYTES:,} bytes")
        if line in (b"", b"\r"):
            whole, data = bytes(data), bytearray()
            yield _event(whole), len(whole)
        elif name != b"data" or not value.strip():
            yield None, len(line)
    yield _event(bytes(data)), len(data)


def _event(data: bytes) -> BaseEvent | None:
    if data.strip() in (b"", b"[DONE]"):
        return None
    fields = json_object(data)
    kind = text_at(fields, "type")
    if kind not in _READ and (kind, text_at(fields, "name")) != ("CUSTOM", INTERRUPT_EVENT):
        return None
    try:
        return _EVENT.validate_python(fields)
    except ValidationError as error:
        first = error.errors()[0]
        place = one_line(".".join(map(str, first["loc"][1:])), 100)
        raise BadOutput(f"a {kind} event has a bad {place}: {first['type']}") from None
