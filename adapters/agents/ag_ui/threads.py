"""An AG-UI thread, which the client keeps, in a form that fits a session's state."""

import json
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from ag_ui.core import (
    ActivityMessage,
    AssistantMessage,
    Message,
    TextPart,
    ToolCall,
    ToolMessage,
    UserMessage,
)
from pydantic import BaseModel

from threadwise.adapters.agents.ag_ui.content import without_bytes
from threadwise.domain.conversation.answer import BadOutput
from threadwise.domain.conversation.wishes import MAX_JSON_BYTES
from threadwise.domain.inputs.text import shorten
from threadwise.domain.inputs.wire import Json

_ROOM_BYTES = MAX_JSON_BYTES - 2**16  # the rest is for interrupts and their answers
_CUT_CHARACTERS = 10_000
_STAND_IN = "no-result-"
NO_RESULT = (
    "No result is known: the call awaits a decision, or was cut off. Do not repeat it unasked."
)
NOT_RUN = "The call was not made, because nobody decided on it in time."


class Thread(BaseModel):
    endpoint: str
    """Tells this agent's threads from those of one that was configured before."""
    id: str
    messages: list[Message] = []
    state: Any = {}

    def but(self, **changes: Any) -> "Thread":
        return self.model_copy(update=changes)


def as_json(model: BaseModel) -> Json:
    return model.model_dump(by_alias=True)


def fitted(thread: Thread) -> Thread:
    """Without files' bytes, and with as many of the newest exchanges as there is room for."""
    if (room := _ROOM_BYTES - _size(thread.state)) < 0:
        raise BadOutput(f"the agent's state is larger than {_ROOM_BYTES:,} bytes of JSON")
    exchanges: list[list[Message]] = [[]]
    for message in thread.messages:
        if isinstance(message, UserMessage) and exchanges[-1]:
            exchanges.append([])
        if isinstance(message, UserMessage | ToolMessage):
            message = message.model_copy(update={"content": without_bytes(message.content)})
        if not isinstance(message, ActivityMessage):  # those are for a screen, and never sent back
            exchanges[-1].append(message)
    kept: list[Message] = []
    largest = room // 2  # one huge result must not push out all before it
    for exchange in reversed(exchanges):
        if _messages_size(exchange) > largest:
            exchange = [_cut(message) for message in exchange]
        if (room := room - _messages_size(exchange)) < 0:
            break
        kept[:0] = exchange
    return thread.but(messages=kept)


def last_exchange(messages: Sequence[Message]) -> int:
    """Where it starts."""
    return max((at for at, each in enumerate(messages) if isinstance(each, UserMessage)), default=0)


def open_calls(messages: Sequence[Message], position: int) -> list[ToolCall]:
    """Those of one message that have no result. Ids are unique only within an exchange."""
    if not isinstance(message := messages[position], AssistantMessage) or not message.tool_calls:
        return []
    rest = takewhile(lambda later: not isinstance(later, UserMessage), messages[position:])
    answered = {later.tool_call_id for later in rest if isinstance(later, ToolMessage)}
    return [call for call in message.tool_calls if call.id not in answered]


def closed(messages: Sequence[Message], note: str = NO_RESULT) -> list[Message]:
    """With a stand-in for each missing result. Models refuse a call without one."""
    whole: list[Message] = []
    for position, message in enumerate(messages):
        whole.append(message)
        whole += [
            ToolMessage(id=f"{_STAND_IN}{message.id}-{call.id}", tool_call_id=call.id, content=note)
            for call in open_calls(messages, position)
        ]
    return whole


def merged(session: Sequence[Message], paused: Thread, ended: Sequence[Message]) -> list[Message]:
    """The messages of a session that went on, and what has since come of its `paused` thread."""
    known = {message.id for message in paused.messages}
    news = [message for message in ended[last_exchange(ended) + 1 :] if message.id not in known]
    waiting = {each.id for each in closed(paused.messages) if each.id not in known}
    whole = list(session)
    places = {
        message.tool_call_id: position
        for position, message in enumerate(whole)
        if isinstance(message, ToolMessage) and message.id in waiting
    }
    calls: set[str] = set()
    for message in news:
        if isinstance(message, AssistantMessage):
            calls |= {call.id for call in message.tool_calls or ()}
        if not isinstance(message, ToolMessage) or message.tool_call_id in calls:
            whole.append(message)
        elif message.tool_call_id in places:  # else its call has been dropped for room
            whole[places[message.tool_call_id]] = message
    return whole


def _cut(message: Message) -> Message:
    """A call's arguments stay whole, since they are what is approved."""
    if isinstance(message, ActivityMessage) or not message.content:
        return message
    if isinstance(message.content, str):
        return message.model_copy(update={"content": shorten(message.content, _CUT_CHARACTERS)})
    parts = [
        TextPart(text=shorten(part.text, _CUT_CHARACTERS)) if isinstance(part, TextPart) else part
        for part in message.content
    ]
    return message.model_copy(update={"content": parts})


def _messages_size(messages: list[Message]) -> int:
    return _size([as_json(message) for message in messages])


def _size(value: object) -> int:
    text = json.dumps(value, separators=(",", ":"), ensure_ascii=False)
    return len(text.encode(errors="replace"))
