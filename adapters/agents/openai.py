"""Any server that speaks OpenAI's streaming chat completions."""

from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import aclosing
from typing import Any

from attrs import field, frozen

from threadwise.adapters.agents.endpoint import Endpoint, json_object
from threadwise.adapters.agents.prompt import chat_messages
from threadwise.domain.conversation.turn import Turn
from threadwise.domain.inputs.settings import Fault, at_least, token_faults, url_faults
from threadwise.domain.inputs.text import one_line
from threadwise.domain.inputs.wire import list_at, text_at
from threadwise.ports.agent import AgentError
from threadwise.ports.checks import CheckedAgent, Finding


@frozen(kw_only=True)
class OpenAIAgent(Endpoint, CheckedAgent):
    """Answers with a language model. `base_url` is the part before `/chat/completions`."""

    base_url: str
    model: str
    api_key: str | None = field(default=None, repr=False)
    system_prompt: str = ""
    history_characters: int = 24_000
    max_tokens: int | None = None
    images: bool = True

    @classmethod
    def faults(cls, values: Mapping[str, Any]) -> Iterator[Fault]:
        yield from url_faults(values, "base_url", "http", "https")
        yield from token_faults(values, "api_key")
        yield from at_least(0, values, "history_characters")
        yield from at_least(1, values, "max_tokens")

    async def check(self) -> Finding:
        from threadwise.adapters.agents.checks import check_openai

        return await check_openai(self.base_url, self.api_key, self.model)

    async def __call__(self, turn: Turn) -> AsyncIterator[str]:
        messages = chat_messages(
            turn,
            system_prompt=self.system_prompt,
            history_characters=self.history_characters,
            images=self.images,
        )
        body = {"model": self.model, "messages": messages, "stream": True}
        body |= {"max_tokens": self.max_tokens} if self.max_tokens else {}
        url = f"{self.base_url.rstrip('/')}/chat/completions"
        finished = spoke = False
        async with aclosing(self._post(url, body, self.api_key)) as lines:
            async for line in lines:
                name, _, data = line.partition(b":")
                if name != b"data":
                    continue
                if data.strip() == b"[DONE]":
                    finished = True
                    break
                chunk = json_object(data)
                if chunk.get("error"):
                    problem = text_at(chunk, "error", "message") or text_at(chunk, "error")
                    raise AgentError(f"the model failed: {one_line(problem, 300)}")
                for choice in list_at(chunk, "choices")[:1]:
                    finished |= bool(text_at(choice, "finish_reason"))
                    if text := text_at(choice, "delta", "content"):
                        spoke = True
                        yield text
        if not finished:
            raise AgentError("the model's stream ended before its answer did")
        if not spoke:
            raise AgentError("the model's answer was empty")
