"""One run: what its events do to the thread, and what of them is shown."""

from collections import Counter
from collections.abc import Iterator, Sequence
from uuid import uuid4

import jsonpatch
from ag_ui import core
from ag_ui.core import AssistantMessage, Message, ReasoningMessage, ToolCall

from threadwise.adapters.agents.ag_ui import langgraph
from threadwise.adapters.agents.ag_ui.content import files_in
from threadwise.adapters.agents.ag_ui.threads import Thread, as_json, last_exchange, open_calls
from threadwise.domain.conversation.answer import BadOutput
from threadwise.domain.conversation.turn import File, Notice
from threadwise.domain.inputs.text import encodable

Shown = Iterator[str | File | Notice]


class Run:
    def __init__(self, sent: Thread) -> None:
        self.sent, self.thread = sent, sent.model_copy(deep=True)
        self.interrupts: list[core.Interrupt] = []
        self._old = {message.id: message for message in sent.messages}
        self._texts: dict[str, AssistantMessage | ReasoningMessage] = {}
        self._calls: dict[str, ToolCall] = {}
        self._muted: set[str] = set()
        """Text messages that are not the assistant's."""
        self._latest: dict[type, str] = {}
        """A chunk without an id continues the one before it."""
        self._speaking: str | None = None
        self._is_state_lost = False

    def take(self, event: core.BaseEvent) -> Shown:
        match event:
            case core.TextMessageStartEvent():
                yield from self._write(event.message_id, "", event.role, event.subagent_run_id)
            case core.TextMessageContentEvent():
                yield from self._write(event.message_id, event.delta, None, event.subagent_run_id)
            case core.TextMessageChunkEvent():
                id_ = self._continued(event, event.message_id)
                yield from self._write(id_, event.delta or "", event.role, event.subagent_run_id)
            case core.ToolCallStartEvent():
                yield from self._call(event.tool_call_id, event)
            case core.ToolCallArgsEvent() | core.ToolCallChunkEvent():
                id_ = self._continued(event, event.tool_call_id)
                if isinstance(event, core.ToolCallChunkEvent):
                    yield from self._call(id_, event)
                if call := self._calls.get(id_):
                    call.function.arguments += event.delta or ""
            case core.ToolCallResultEvent():
                yield from self._result(event)
            case core.RunFinishedEvent():
                yield from self._finish(event)
            case _:
                self._remember(event)

    def _remember(self, event: core.BaseEvent) -> None:
        match event:
            case core.MessagesSnapshotEvent():
                self.thread.messages = event.messages
            case core.CustomEvent(name=langgraph.INTERRUPT_EVENT):
                self.interrupts.append(langgraph.announced(event, len(self.interrupts)))
            case core.StateSnapshotEvent():
                self.thread.state, self._is_state_lost = event.snapshot, False
            case core.StateDeltaEvent():
                patch = [as_json(operation) for operation in event.delta]
                try:
                    self.thread.state = jsonpatch.apply_patch(self.thread.state, patch)
                except (jsonpatch.JsonPatchException, jsonpatch.JsonPointerException, TypeError):
                    self._is_state_lost = True  # a snapshot may yet follow
            case core.ReasoningMessageContentEvent() | core.ReasoningMessageChunkEvent():
                thought = self._thought(self._continued(event, event.message_id))
                thought.content = (thought.content or "") + (event.delta or "")
            case core.ReasoningMessageStartEvent():
                self._thought(event.message_id)
            case core.ReasoningEncryptedValueEvent():
                # Some models go on after a tool call only if they get their signed thoughts back.
                messages = {message.id: message for message in self.thread.messages}
                owner = (self._calls if event.subtype == "tool-call" else messages).get(
                    event.entity_id
                )
                if owner and not isinstance(owner, core.ActivityMessage):
                    owner.encrypted_value = event.encrypted_value

    def _continued(self, event: core.BaseEvent, id_: str | None) -> str:
        self._latest[type(event)] = id_ or self._latest.get(type(event)) or str(uuid4())
        return self._latest[type(event)]

    def _thought(self, id_: str) -> AssistantMessage | ReasoningMessage:
        if (key := f"thought {id_}") not in self._texts:
            self._texts[key] = ReasoningMessage(id=id_, content="")
            if id_ not in self._old:
                self.thread.messages.append(self._texts[key])
        return self._texts[key]

    def _assistant(self, id_: str) -> AssistantMessage:
        """One with an old id stays outside the thread until it proves to be no replay."""
        if not isinstance(message := self._texts.get(id_), AssistantMessage):
            message = self._texts[id_] = AssistantMessage(id=id_)
        if id_ not in self._old:
            messages = self.thread.messages
            # A snapshot may have brought a copy of it, or dropped it.
            at = next((at for at in reversed(range(len(messages))) if messages[at].id == id_), None)
            if at is None:
                messages.append(message)
            else:
                messages[at] = message
        return message

    def _write(self, id_: str, delta: str, role: str | None, subagent: str | None) -> Shown:
        if role not in (None, "assistant"):
            self._muted.add(id_)
        if id_ in self._muted or not delta:
            return
        message = self._assistant(id_)
        message.content = (message.content or "") + encodable(delta)
        if id_ not in self._old and not subagent:
            yield from self._say(id_, delta)

    def _say(self, source: str, text: str) -> Shown:
        if self._speaking not in (None, source):
            text = f"\n\n{text}"
        self._speaking = source
        yield text

    def _call(self, id_: str, event: core.ToolCallStartEvent | core.ToolCallChunkEvent) -> Shown:
        parent = event.parent_message_id
        if id_ in self._calls or self._is_replayed_call(id_, parent):
            return
        function = core.FunctionCall(name=event.tool_call_name or "", arguments="")
        call = self._calls[id_] = ToolCall(id=id_, function=function)
        if not parent or parent in self._old:
            last = self.thread.messages[-1].id if self.thread.messages else ""
            parent = last if last in self._texts and last not in self._old else str(uuid4())
        message = self._assistant(parent)
        message.tool_calls = [*(message.tool_calls or ()), call]
        yield Notice(f"Tool: {function.name or 'unnamed'}")

    def _is_replayed_call(self, id_: str, parent: str | None) -> bool:
        old = self._old.get(parent or "")
        calls = old.tool_calls or [] if isinstance(old, AssistantMessage) else []
        return id_ in {call.id for call in calls} or id_ in _waiting(self.sent.messages)

    def _result(self, event: core.ToolCallResultEvent) -> Shown:
        if event.tool_call_id not in self._calls.keys() | _waiting(self.sent.messages).keys():
            return  # a replay
        messages = self.thread.messages
        if (at := _waiting(messages).get(event.tool_call_id)) is not None:
            # Models want it after its call and that message's other results, with nothing between.
            at += 1
            while at < len(messages) and isinstance(messages[at], core.ToolMessage):
                at += 1
            is_taken = any(message.id == event.message_id for message in messages)
            id_ = str(uuid4()) if is_taken else event.message_id
            result = core.ToolMessage(
                id=id_, tool_call_id=event.tool_call_id, content=event.content
            )
            messages.insert(at, result)
        for file in files_in(event.content):
            yield from self._say(file, file) if isinstance(file, str) else [file]

    def _finish(self, event: core.RunFinishedEvent) -> Shown:
        if self._is_state_lost:
            raise BadOutput(
                "a STATE_DELTA does not fit the agent's state, and no snapshot followed"
            )
        if isinstance(event.outcome, core.RunFinishedInterruptOutcome):
            self.interrupts = event.outcome.interrupts
        unstreamed = [] if self._speaking else _new_texts(self.sent.messages, self.thread.messages)
        for id_, message in self._texts.items():
            if isinstance(old := self._old.get(id_), AssistantMessage) and (
                text := _beyond(old.content or "", message.content or "")
            ):
                self.thread.messages.append(AssistantMessage(id=str(uuid4()), content=text))
                unstreamed += [] if text in unstreamed else [text]
        if not (self._speaking or unstreamed) and isinstance(event.result, str):
            unstreamed = [event.result]
        for number, text in enumerate(unstreamed):
            yield from self._say(f"unstreamed {number}", text)


def _beyond(old: str, text: str) -> str:
    """What a message with an old id adds: nothing if it is a replay, all if the id is reused."""
    rest = text.removeprefix(old)
    return text if rest[:1].strip() else rest.strip()


def _waiting(messages: Sequence[Message]) -> dict[str, int]:
    """The last exchange's calls that have no result, and where each is."""
    positions = range(last_exchange(messages), len(messages))
    return {call.id: position for position in positions for call in open_calls(messages, position)}


def _new_texts(sent: Sequence[Message], ended: Sequence[Message]) -> list[str]:
    """The answer, if only a snapshot has it. That may give old messages new ids."""
    old_ids = {message.id for message in sent}
    start, sent_start = last_exchange(ended), last_exchange(sent)
    if ended and sent and ended[start].id == sent[sent_start].id:
        sent, ended, start = sent[sent_start:], ended[start:], 0
    old_texts = Counter(each.content for each in sent if isinstance(each, AssistantMessage))
    texts = []
    for position, message in enumerate(ended):
        if isinstance(message, AssistantMessage) and message.content:
            old_texts[message.content] -= 1
            if position >= start and old_texts[message.content] < 0 and message.id not in old_ids:
                texts.append(message.content)
    return texts
