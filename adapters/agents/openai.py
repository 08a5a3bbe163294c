"""Any server that speaks OpenAI's streaming chat completions."""

from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Mapping
from contextlib import aclosing
from functools import partial
from typing import Any

from attrs import field, frozen

from threadwise.adapters.agents.completion import (
    NoRoomLeft,
    PromptTooLong,
    read_completion,
    says_overlong,
)
from threadwise.adapters.agents.endpoint import Endpoint, below
from threadwise.adapters.agents.failures import shown
from threadwise.adapters.agents.prompt import shrinking_prompts
from threadwise.domain.conversation.turn import Turn
from threadwise.domain.inputs.settings import Fault, at_least, token_faults, url_faults
from threadwise.domain.inputs.wire import Json
from threadwise.domain.jobs.backoff import AWAY_STATUSES
from threadwise.ports.agent import AgentError, AgentRefused
from threadwise.ports.checks import CheckedAgent, Finding


class _MaxTokensRefused(AgentRefused):
    """OpenAI's newer models take only max_completion_tokens, which other servers may ignore."""


@frozen(kw_only=True)
class OpenAIAgent(Endpoint, CheckedAgent):
    """Answers with a language model. `base_url` is the part before `/chat/completions`."""

    base_url: str = field(repr=False)
    model: str
    api_key: str | None = field(default=None, repr=False)
    system_prompt: str = ""
    history_characters: int = 24_000
    max_tokens: int | None = None
    images: bool = True
    _refused_keys: set[str] = field(init=False, factory=set, repr=False, eq=False)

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
        for messages in shrinking_prompts(
            turn,
            system_prompt=self.system_prompt,
            history_characters=self.history_characters,
            images=self.images,
        ):
            spoke = False
            try:
                async with aclosing(self._complete(messages)) as texts:
                    async for text in texts:
                        spoke = True
                        yield text
                return
            except (PromptTooLong, NoRoomLeft) as error:
                if spoke:
                    raise AgentError(str(error)) from None
                if isinstance(error, NoRoomLeft) and self.max_tokens:
                    raise AgentRefused(f"{error}; see max_tokens") from None
                problem = str(error)
        raise AgentRefused(f"the prompt is too long even without history: {problem}")

    async def _complete(self, messages: list[Json]) -> AsyncGenerator[str]:
        url = below(self.base_url, "chat/completions")
        for key in ("max_tokens", "max_completion_tokens"):
            if key in self._refused_keys:
                continue
            body = {"model": self.model, "messages": messages, "stream": True}
            body |= {key: self.max_tokens} if self.max_tokens else {}
            try:
                async with (
                    aclosing(self._post(url, body, self.api_key)) as lines,
                    aclosing(
                        read_completion(lines, partial(shown, url=url, token=self.api_key))
                    ) as texts,
                ):
                    async for text in texts:
                        yield text
                return
            except _MaxTokensRefused:
                if key != "max_tokens":
                    raise
                self._refused_keys.add(key)

    def _known_failure(self, status: int, text: str) -> type[AgentError] | None:
        # Among those that are away, only OpenAI's 429 for more tokens than a minute allows is meant.
        may_be_overlong = status not in AWAY_STATUSES or "request too large" in text.lower()
        if status == 413 or (may_be_overlong and says_overlong(text)):
            return PromptTooLong
        names_both = "max_tokens" in text and "max_completion_tokens" in text
        return _MaxTokensRefused if status == 400 and names_both and "support" in text else None
