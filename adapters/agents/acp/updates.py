"""What the agent sends during a prompt, as that prompt's events."""

from difflib import unified_diff

from acp import schema
from acp.utils import validate_model

from threadwise.adapters.agents.acp.content import output
from threadwise.adapters.agents.acp.prompts import NewMessage, Permission, Prompt
from threadwise.adapters.agents.wording import approval
from threadwise.domain.conversation.answer import BadOutput
from threadwise.domain.conversation.turn import Notice
from threadwise.domain.inputs.text import one_line
from threadwise.domain.inputs.wire import Json

ALWAYS = "The agent offers no single approval: **yes** also allows this from now on."
_MAX_OPEN_TOOL_CALLS = 1_000


class Updates:
    def __init__(self, prompt: Prompt) -> None:
        self.prompt = prompt
        self._message_id: str | None = None
        self._tool_calls: dict[str, schema.ToolCallUpdate] = {}

    def take(self, update: Json) -> None:
        """Thoughts, plans, usage and kinds that are yet to come are no part of an answer."""
        try:
            match update.get("sessionUpdate"):
                case "agent_message_chunk":
                    self._say(validate_model(update, schema.AgentMessageChunk))
                case "tool_call":
                    self._announce(validate_model(update, schema.ToolCallUpdate))
                case "tool_call_update":
                    self._follow(validate_model(update, schema.ToolCallUpdate))
        except BadOutput as error:
            self.prompt.fail(error)
        except ValueError:
            kind = update["sessionUpdate"]
            self.prompt.fail(BadOutput(f"the agent's {kind} is not valid ACP"))

    async def ask(self, request: schema.RequestPermissionRequest) -> str | None:
        """The id of the option that was chosen, or None for "cancelled"."""
        call = self._merged(request.tool_call)
        options = {option.kind: option.option_id for option in reversed(request.options)}
        allow = options.get("allow_once", options.get("allow_always"))
        reject = options.get("reject_once")  # one no must not forbid it for good
        if self.prompt.cancelled.is_set():
            return None
        if allow is None:
            return reject
        question = approval(_title(call), _details(call))
        permission = Permission(
            question=question if "allow_once" in options else f"{question}\n\n{ALWAYS}",
            allow=allow,
            reject=reject,
            tool_call_id=call.tool_call_id,
        )
        self.prompt.permissions.add(permission)
        self.prompt.add(permission)
        try:
            return await permission.outcome  # cancelled if the agent takes its request back
        finally:
            self.prompt.permissions.discard(permission)

    def _say(self, chunk: schema.AgentMessageChunk) -> None:
        is_link = isinstance(chunk.content, schema.ResourceContentBlock)
        if is_link or chunk.message_id != self._message_id:
            self.prompt.add(NewMessage())
        self._message_id = chunk.message_id
        if said := output(chunk.content):
            self.prompt.add(said)
        if is_link:
            self.prompt.add(NewMessage())

    def _announce(self, call: schema.ToolCallUpdate) -> None:
        if call.tool_call_id not in self._tool_calls:
            self.prompt.add(NewMessage())
            self.prompt.add(Notice(_title(call)))
        self._follow(call)

    def _follow(self, call: schema.ToolCallUpdate) -> None:
        if call.status in ("completed", "failed"):
            self._tool_calls.pop(call.tool_call_id, None)
            for permission in self.prompt.permissions:
                if permission.tool_call_id == call.tool_call_id:
                    permission.answer(None)  # the agent has gone on without it
            return
        self._tool_calls[call.tool_call_id] = self._merged(call)
        if len(self._tool_calls) > _MAX_OPEN_TOOL_CALLS:
            del self._tool_calls[next(iter(self._tool_calls))]

    def _merged(self, call: schema.ToolCallUpdate) -> schema.ToolCallUpdate:
        """An update, also that in a request, need hold only what has changed."""
        changes = {name: value for name, value in call if value is not None}
        return self._tool_calls.get(call.tool_call_id, call).model_copy(update=changes)


def _title(call: schema.ToolCallUpdate) -> str:
    return call.title or call.name or "A tool call"


def _details(call: schema.ToolCallUpdate) -> object:
    """The tool's input is what will run. Content only describes it."""
    if call.raw_input:
        return call.raw_input
    lines = []
    for item in call.content or ():
        match item:
            case schema.FileEditToolCallContent(path=path):
                old, new = (item.old_text or "").splitlines(), item.new_text.splitlines()
                lines += [*unified_diff(old, new, path, path, lineterm="")] or [path]
            case schema.ContentToolCallContent(content=schema.TextContentBlock(text=text)):
                lines.append(text)
    return "\n".join(lines or [one_line(each.path, 1000) for each in call.locations or ()])
