"""A streamed chat completion, from its server-sent events to the text that is shown."""

import re
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable

from threadwise.adapters.agents.endpoint import json_object
from threadwise.adapters.agents.thoughts import ThoughtFilter
from threadwise.domain.conversation.answer import MAX_CHARACTERS, BadOutput, Pace
from threadwise.domain.inputs.wire import Json, dict_at, list_at, number_at, text_at
from threadwise.domain.jobs.backoff import AWAY_STATUSES
from threadwise.ports.agent import AgentAway, AgentError, AgentRefused

MAX_THOUGHT_CHARACTERS = 2 * MAX_CHARACTERS

# Another try would end the same way, so what there is gets shown.
_CUT_BY = {
    "length": "length limit",
    "model_length": "length limit",
    "max_tokens": "length limit",
    "content_filter": "content filter",
}
_BROKEN_OFF = frozenset({"abort", "error", "insufficient_system_resource"})
# Few servers have a code for it, and each has changed its words.
_OVERLONG = re.compile(
    r"context[ _]?(length|size|window|limit)|maximum (model|prompt) length"
    r"|(prompt|input)\b.{0,40} too long|request too large"
    r"|tokens exceed the configured limit|exceeds the maximum number of tokens",
    re.IGNORECASE,
)


class PromptTooLong(AgentRefused):
    """A shorter one may do."""


class NoRoomLeft(AgentRefused):
    """The model came to its length limit before the answer's first word."""


def says_overlong(error_text: str) -> bool:
    return bool(_OVERLONG.search(error_text))


async def read_completion(
    lines: AsyncIterator[bytes], shown: Callable[[str], str]
) -> AsyncGenerator[str]:
    """`shown` makes a server's error fit for the log."""
    thoughts, pace = ThoughtFilter(), Pace(time.monotonic())
    ending, thought_characters = "", 0
    spoke = is_error = False
    async for line in lines:
        name, _, data = line.partition(b":")
        data = data.strip()
        if name == b"error" or (name == b"data" and is_error):
            raise _failure({"error": data[:4096].decode(errors="replace")}, shown)
        if name != b"data" or not data:
            is_error |= name == b"event" and data == b"error"
            pace = pace.after(None, time.monotonic(), size=len(line))
            continue
        if data == b"[DONE]":
            ending = ending or "stop"
            break
        choice = _choice(json_object(data), shown)
        ending = text_at(choice, "finish_reason") or ending
        text, thought = _text_and_thought(dict_at(choice, "delta"))
        pace = pace.after(text + thought, time.monotonic(), size=len(line))
        visible = thoughts.feed(text)
        thought_characters += len(thought) + (0 if visible else len(text))
        if thought_characters > MAX_THOUGHT_CHARACTERS:
            raise BadOutput(
                f"the model's thoughts are longer than {MAX_THOUGHT_CHARACTERS:,} characters"
            )
        if visible:
            spoke = True
            yield visible
    if last := _last_words(ending, thoughts.rest(), spoke):
        yield last


def _last_words(ending: str, kept_back: str, spoke: bool) -> str:
    if not ending:
        raise AgentError("the model's stream ended before its answer did")
    if ending in _BROKEN_OFF:
        raise AgentError(f"the model broke off its answer: {ending}")
    if cause := _CUT_BY.get(ending):
        if not spoke:
            kind = AgentRefused if ending == "content_filter" else NoRoomLeft
            raise kind(f"the model's {cause} ended its answer before the first word")
        return f"\n\n(The answer was cut off by the model's {cause}.)"
    if not (spoke or kept_back):
        raise AgentError("the model's answer was empty")
    return kept_back


def _choice(chunk: Json, shown: Callable[[str], str]) -> object:
    choice = next(iter(list_at(chunk, "choices")), None)
    if chunk.get("object") == "error":
        raise _failure({"error": chunk}, shown)
    for holder in (chunk, dict_at(choice)):
        if holder.get("error"):
            raise _failure(holder, shown)
    return choice


def _failure(holder: Json, shown: Callable[[str], str]) -> AgentError:
    problem = text_at(holder, "error", "message") or text_at(holder, "error")
    message = f"the model failed: {shown(problem)}"
    if says_overlong(f"{text_at(holder, 'error', 'code')} {problem[:4096]}"):
        return PromptTooLong(message)
    is_away = number_at(holder, "error", "code") in AWAY_STATUSES
    return AgentAway(message) if is_away else AgentError(message)


def _text_and_thought(delta: Json) -> tuple[str, str]:
    text = text_at(delta, "content") or text_at(delta, "refusal")
    thought = text_at(delta, "reasoning_content") or text_at(delta, "reasoning")
    for part in list_at(delta, "content"):
        if text_at(part, "type") in ("text", "output_text", ""):
            text += text_at(part, "text")
        thought += text_at(part, "thinking")
        thought += "".join(text_at(inner, "text") for inner in list_at(part, "thinking"))
    return text, thought
